#include "backend/cpu/weights.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "backend/cpu/weight_cache.h"
#include "base/fail.h"

namespace octavo::cpu {
namespace {

using model::Role;
using model::WeightId;

// Whether it takes no more than q4 does.
bool is_small(Format format) { return format == Format::q4k || format >= Format::q2k; }

Format choose_format(const model::Matrix& matrix, Role role, WeightMode mode) {
  const Format stored = stored_format(matrix.type);
  // A small error in the router would change which experts it chooses.
  if (mode == WeightMode::native || role == Role::router || role == Role::shared_router) return stored;
  if (mode == WeightMode::q8) return Format::q8;
  // The embedding and the LM head lose far more than other matrices in 4 bits, so they keep 8. So do the tiny
  // matrices that decide what a recurrent state forgets.
  const bool keeps_8_bits =
      role == Role::embedding || role == Role::lm_head || role == Role::decay || role == Role::write_strength;
  if (mode == WeightMode::q4 && !keeps_8_bits) return is_small(stored) ? stored : Format::q4;
  return is_quantised(stored) ? stored : Format::q8;
}

// The matrices in their order in memory, and so in the weight cache's files: each layer's, with those of one
// expert together and the router last, and then those outside the layers.
std::vector<Packing> plan_packing(const model::Model& model, WeightMode mode) {
  std::vector<Packing> packings;
  for (const auto& [id, linear] : model.linears) {
    if (id.role == Role::embedding && (model.tied || model.spec.eagle3)) continue;
    if (id.role == Role::layer_embedding) continue;
    packings.push_back({id, &linear.weight, choose_format(linear.weight, id.role, mode)});
  }
  std::ranges::sort(packings, {}, [](const Packing& packing) {
    const WeightId& id = packing.id;
    return std::tuple(id.layer == model::kNoLayer, id.layer,
                      id.role >= Role::router && id.role <= Role::shared_router, id.expert, id.role);
  });
  return packings;
}

std::vector<float> padded_copy(std::vector<float> values, int extra = 0) {
  values.resize(padded(static_cast<int>(values.size())) + extra);
  return values;
}

// Works slice by slice, so that the file and its packed copy are never both resident.
void pack_matrix(const model::Matrix& source, PackedMatrix& target, const model::Model& model,
                 const Kernels& kernels, base::ThreadPool& pool) {
  constexpr std::size_t kSliceBytes = std::size_t{16} << 20U;
  const int panels = target.panels();
  const std::size_t panel_bytes = source.data.size() / source.rows * kPanelRows;
  const int slice = std::max(static_cast<int>(kSliceBytes / panel_bytes), pool.size());
  for (int first = 0; first < panels; first += slice) {
    pool.run(std::min(slice, panels - first),
             [&](int task, int) { target.pack_panel(source, first + task, kernels); });
    if (model.evict) model.evict(source.data);
  }
}

std::string describe(const std::array<std::size_t, kFormats>& bytes) {
  constexpr std::array<const char*, kFormats> kNames{
      "f32", "f16", "bf16",   "q8",     "q4",    "q5",  "q4k",     "q5k",    "q6",    "q4_1",    "q5_1",
      "q2k", "q3k", "iq4_nl", "iq4_xs", "mxfp4", "iq1", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s"};
  std::array<int, kFormats> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int a, int b) { return bytes[a] > bytes[b]; });
  std::string text;
  for (const int format : order) {
    if (bytes[format] > 0) text += fmt::format("{}{}", text.empty() ? "" : "+", kNames[format]);
  }
  return text;
}

}  // namespace

Weights::Weights(const model::Model& model, const Settings& settings, const Kernels& kernels,
                 base::ThreadPool& pool, const Weights* target)
    : cells_((model.spec.layers.size() + 1) * model::kRoles) {
  for (const auto& [id, norm] : model.norms) cells_[cell_index(id)].norm = padded_copy(norm, kBlockColumns);
  for (const auto& [id, linear] : model.linears)
    place_of(id) = {.bias = padded_copy(linear.bias), .scale = linear.scale};

  std::vector<Packing> packings = plan_packing(model, settings.weights);
  if (target != nullptr && model.spec.is_head(model::HeadKind::mtp)) {
    std::erase_if(packings, [](const Packing& packing) { return packing.id.role == Role::lm_head; });
    place_of(Role::lm_head) = target->linear(Role::lm_head);
    input_forms_.add(linear(Role::lm_head).weight.format());
  }
  std::array<std::size_t, kFormats> sizes{};
  for (const Packing& packing : packings) {
    sizes[static_cast<int>(packing.format)] += PackedMatrix::bytes_for(*packing.source, packing.format);
    input_forms_.add(packing.format);
  }
  description_ = describe(sizes);
  pack_or_map(packings, std::accumulate(sizes.begin(), sizes.end(), std::size_t{0}), model, settings, kernels,
              pool);

  if (model.spec.layer_input_size > 0) {
    layer_embedding_ = model.linears.at(Role::layer_embedding).weight;
    embedding_storage_ = model.storage;
    for (const std::filesystem::path& file : model.files) {
      if (file.extension() != ".json") watched_files_.emplace_back(file);
    }
  }
  if (target != nullptr) {
    place_of(Role::embedding) = target->linear(Role::embedding);
  } else if (model.spec.eagle3) {
    unpacked_embedding_ = model.embedding();
    embedding_storage_ = model.storage;
  } else if (model.tied) {
    place_of(Role::embedding) = place_of(Role::lm_head);
  }
}

void Weights::place_matrices(std::span<const Packing> packings, std::span<const std::byte> memory) {
  packed_ = memory;
  auto* next = const_cast<std::byte*>(memory.data());  // Only packing writes, and never to the mapping.
  for (std::size_t index = 0; index < packings.size(); ++index) {
    const auto& [id, source, format] = packings[index];
    place_of(id).weight = PackedMatrix(*source, format, next);
    next += PackedMatrix::bytes_for(*source, format);
    // Gate and up are read together, and one stream from memory is faster than two.
    if (index > 0 && packings[index - 1].id.role == Role::gate)
      PackedMatrix::interleave(place_of(packings[index - 1].id).weight, place_of(id).weight);
  }
}

void Weights::pack_or_map(std::span<const Packing> packings, std::size_t bytes, const model::Model& model,
                          const Settings& settings, const Kernels& kernels, base::ThreadPool& pool) {
  const WeightCache cache(settings, model, bytes, &kernels == &kPortableKernels);
  const bool fits = bytes <= settings.memory_bytes;
  mapping_ = cache.open(pool);
  if (!mapping_) {
    memory_ = base::LazyMemory(bytes);
    place_matrices(packings, {memory_.data(), bytes});
    std::size_t finished = 0;
    auto next = packings.begin();
    const auto pack_more = [&] {
      do {
        pack_matrix(*next->source, place_of(next->id).weight, model, kernels, pool);
        finished += PackedMatrix::bytes_for(*next->source, next->format);
      } while (next++->id.role == Role::gate);  // Its panels alternate with those of the next matrix.
      return finished;
    };
    if (fits) {
      while (next != packings.end()) pack_more();
      return cache.save(packed_, pool);
    }
    mapping_ = cache.save_while_packing(memory_, pack_more);
    memory_ = {};
  }
  place_matrices(packings, mapping_->bytes().first(bytes));
  if (!fits && settings.on_warning) {
    settings.on_warning(fmt::format(
        "the weights take {}, and this machine has {}, so they are read from the disk as they are needed; "
        "this will be slow",
        base::format_bytes(bytes), base::format_bytes(settings.memory_bytes)));
  }
}

Linear& Weights::place_of(WeightId id) {
  std::vector<Linear>& linears = cells_[cell_index(id)].linears;
  if (id.expert >= std::ssize(linears)) linears.resize(id.expert + 1);
  return linears[id.expert];
}

void Weights::read_embedding(Token token, float* out) const {
  if (const std::optional<model::Matrix>& matrix = unpacked_embedding_) {
    formats::to_floats(matrix->type, matrix->row(token), std::span(out, matrix->columns));
  } else {
    linear(Role::embedding).weight.read_row(token, out);
  }
}

void Weights::read_layer_embedding(Token token, float* out) const {
  if (const std::optional<model::Matrix>& matrix = layer_embedding_)
    formats::to_floats(matrix->type, matrix->row(token), std::span(out, matrix->columns));
}

void Weights::require_unchanged_files() const {
  for (const base::WriteWatch& file : watched_files_) {
    if (!file.was_written()) continue;
    fail(ErrorKind::io,
         "{} was overwritten, and this model reads its per-layer embeddings from there; load the model again",
         file.path().string());
  }
}

// This hashes the packed matrices, because the model's files may have been replaced since they were read.
void Weights::add_to(base::Hasher& hasher) const {
  require_unchanged_files();
  hasher.add(packed_);
  for (const Cell& cell : cells_) {
    hasher.add(cell.norm);
    for (const Linear& linear : cell.linears)
      hasher.add(std::array{linear.bias.size()}).add(linear.bias).add(std::array{linear.scale});
  }
  if (unpacked_embedding_) hasher.add(unpacked_embedding_->data);
  if (layer_embedding_) hasher.add(layer_embedding_->data);
}

}  // namespace octavo::cpu
