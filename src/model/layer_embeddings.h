#pragma once

#include "base/os/file_status.h"
#include "model/model.h"

namespace octavo::model {

// Gemma 4's embeddings for each layer. The table is vast, and a token reads one row of it, so it stays in the
// model's file. For other models this is empty.
class LayerEmbeddings {
 public:
  explicit LayerEmbeddings(const Model& model);

  std::span<const std::byte> bytes() const { return table_.data; }
  void read(Token token, float* out) const { table_.read_floats(token, out); }  // For all the layers.

  // Throws if the file has been overwritten.
  void require_unchanged_files() const;

 private:
  Matrix table_;
  std::shared_ptr<const void> storage_;
  std::vector<base::WriteWatch> watched_files_;
};

}  // namespace octavo::model
