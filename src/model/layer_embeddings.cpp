#include "model/layer_embeddings.h"

#include "base/fail.h"

namespace octavo::model {

LayerEmbeddings::LayerEmbeddings(const Model& model) {
  if (model.spec.layer_input_size == 0) return;
  table_ = model.linears.at(Role::layer_embedding).weight;
  storage_ = model.storage;
  for (const std::filesystem::path& file : model.files) {
    if (file.extension() != ".json") watched_files_.emplace_back(file);
  }
}

void LayerEmbeddings::require_unchanged_files() const {
  for (const base::WriteWatch& file : watched_files_) {
    if (!file.was_written()) continue;
    fail(ErrorKind::io,
         "{} was overwritten, and this model reads its per-layer embeddings from there; load the model again",
         file.path().string());
  }
}

}  // namespace octavo::model
