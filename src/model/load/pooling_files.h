#pragma once

#include "model/load/config.h"
#include "model/load/gguf_metadata.h"
#include "model/model.h"

// Reads what follows the last layer of an embedding model or a reranker.
namespace octavo::model {

// From the files of sentence-transformers, if the folder has them.
Pooling read_pooling(const std::filesystem::path& folder, const Config& config, const ModelSpec& spec);

// Makes the model a reranker, if a folder's tensors hold a classifier. `body` is the prefix of the others.
void read_classifier(TensorReader& tensors, const std::string& body, Model& model);

// `name` is the model's, as the file gives it.
Pooling read_pooling(const GgufMetadata& gguf, const ModelSpec& spec, std::string_view name);

// Gives the difference between two rows of `logits`, as a layer.
DenseLayer difference_of_rows(const Matrix& logits, int first, int second);

}  // namespace octavo::model
