#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/packed_low_rank.h"
#include "backend/cpu/packed_matrix.h"
#include "backend/cpu/vectors.h"
#include "base/os/mapped_file.h"
#include "base/os/memory.h"
#include "base/thread_pool.h"
#include "model/layer_embeddings.h"

namespace octavo::cpu {

struct Linear {
  // As Kernels::rotate_blocks, with the matrix's Rotation. It must have one.
  void transform_input(const Kernels& kernels, const float* in, int first_column, int factor_stride,
                       int blocks, float* out) const;

  PackedMatrix weight;
  std::vector<float> bias;  // Padded like the matrix, or empty.
  float scale = 1;
  std::vector<float> input_factors;  // Empty without a Rotation.
  bool rotates_input = false;
  std::optional<model::Range> input_range, output_range;
  // By adapter, with null for one that leaves this matrix alone. Empty if all do.
  std::vector<std::shared_ptr<const PackedLowRank>> adapters;
};

// The forms in which some matrices take their inputs.
struct InputForms {
  void add(Format format) { (is_quantised(format) ? bytes : floats) = true; }

  bool floats = false, bytes = false;
};

// A matrix, and the format in which it is to be held.
struct Packing {
  model::WeightId id;
  const model::Matrix* source;
  Format format;
};

// A model's weights in the kernels' layout. All the matrices are in one allocation.
class Weights : public Vectors {
 public:
  // An MTP head or an assistant borrows from its `target`, which must outlive it.
  Weights(const model::Model& model, const Settings& settings, const Kernels& kernels, base::ThreadPool& pool,
          const Weights* target = nullptr);

  const Linear& linear(model::WeightId id) const { return linears_[table_index(id)][id.expert]; }

  // Writes the token's embedding. It may also write zeros, up to padded(hidden size) floats.
  void read_embedding(Token token, float* out) const;
  const model::LayerEmbeddings& layer_embeddings() const { return layer_embeddings_; }

  InputForms input_forms() const { return input_forms_; }
  const std::string& description() const { return description_; }  // Such as "q4+q8", the largest first.
  std::size_t bytes() const { return packed_.size(); }
  bool is_mapped() const { return mapping_.has_value(); }

  struct AdapterSize {
    int rank = 0, columns = 0;  // Padded.
  };
  AdapterSize largest_adapter() const { return largest_adapter_; }

  void add_to(base::Hasher& hasher) const;  // It leaves the adapters out.

 private:
  Linear& place_of(model::WeightId id);
  void pack_adapters(const model::Model& model, const Settings& settings, const Kernels& kernels);
  void place_matrices(std::span<const Packing> packings, std::span<const std::byte> memory);
  void pack_or_map(std::span<const Packing> packings, std::size_t bytes, const model::Model& model,
                   const Settings& settings, const Kernels& kernels, base::ThreadPool& pool);

  std::vector<std::vector<Linear>> linears_;  // By table_index, and by expert.
  // An EAGLE-3 head reads its embedding from the file, so as not to pack the target's a second time.
  std::optional<model::Matrix> unpacked_embedding_;
  std::shared_ptr<const void> embedding_storage_;
  model::LayerEmbeddings layer_embeddings_;

  AdapterSize largest_adapter_;
  InputForms input_forms_;
  std::string description_;
  std::span<const std::byte> packed_;  // It lies in one of the next two.
  base::LazyMemory memory_;
  std::optional<base::MappedFile> mapping_;
};

// What the model's matrices would take in memory.
std::size_t packed_bytes(const model::Model& model, WeightMode mode);

}  // namespace octavo::cpu
