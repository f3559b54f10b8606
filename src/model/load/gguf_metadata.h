#pragma once

#include "formats/gguf.h"
#include "model/load/description.h"
#include "model/load/rope.h"
#include "model/load/tensor_reader.h"

// What the families share in reading a GGUF file.
namespace octavo::model {

// The keys of a file's architecture, without its name: "block_count" stands for "llama.block_count". Its
// arguments must outlive it.
class GgufMetadata {
 public:
  GgufMetadata(const formats::GgufFile& file, std::string_view architecture, TensorReader& tensors)
      : file_(file), architecture_(architecture), tensors_(tensors) {}

  const std::string& source() const { return tensors_.source(); }
  std::string_view architecture() const { return architecture_; }

  std::optional<std::int64_t> integer(std::string_view key) const { return file_.integer(whole_key(key)); }
  std::optional<double> number(std::string_view key) const { return file_.number(whole_key(key)); }
  std::optional<bool> boolean(std::string_view key) const { return file_.boolean(whole_key(key)); }
  std::optional<std::string_view> string(std::string_view key) const { return file_.string(whole_key(key)); }

  std::vector<std::int64_t> integers(std::string_view key) const { return file_.integers(whole_key(key)); }

  // The key's value, or if it has one for each layer, the largest.
  std::optional<std::int64_t> largest(std::string_view key) const;

  // These refuse a value that is not from 1 to `most`.
  int size(std::string_view key, int most = kMaxSize) const;
  int size_or(std::string_view key, std::int64_t otherwise, int most = kMaxSize) const;

  int size_of_layer(std::string_view key, int layer,
                    int most = kMaxSize) const;  // The key may have one for all.

  float factor_or(std::string_view key, double otherwise) const;  // A finite number above 0.

  // Whether the layer has a sliding window, in a model that has layers with and without. If the file does not
  // list them, every layer slides except each one of `period`.
  bool slides(int layer, int period) const;

  // Converters state the layers' kinds in several ways, and name some tensors in several ways. These take a
  // name without its "blk.N.".
  bool has_tensor(int layer, std::string_view name) const;
  bool any_layer_has(std::string_view name) const;

  int vocabulary_size() const;

  // GGUF stores some settings as tensors.
  TensorReader& tensors() const { return tensors_; }

 private:
  std::string whole_key(std::string_view key) const;

  const formats::GgufFile& file_;
  std::string_view architecture_;
  TensorReader& tensors_;
};

// Llama's architecture under llama.cpp's tensor names, with the sizes, the RoPE and the window that the file
// gives. A family starts from this, and changes what differs.
Description describe_decoder(const GgufMetadata& gguf);
Description describe_decoder(const GgufMetadata& gguf, const RopeSettings& rope);

// Only the second accepts a RoPE that rotates a part of each attention head.
RopeSettings read_rope(const GgufMetadata& gguf);
RopeSettings read_partial_rope(const GgufMetadata& gguf);

// The RoPE of the layers with a sliding window, in a model where it differs from that of the others.
Rope read_window_rope(const GgufMetadata& gguf, int head_size);

}  // namespace octavo::model
