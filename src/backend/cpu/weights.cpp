#include "backend/cpu/weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "backend/cpu/weight_cache.h"
#include "base/fail.h"

namespace octavo::cpu {
namespace {

using model::Role;
using model::WeightId;

// Whether q4 would save next to nothing.
bool is_small(Format format) { return format == Format::q4k || format >= Format::u4; }

Format choose_format(const model::Linear& linear, Role role, WeightMode mode) {
  const Format stored = stored_format(linear.weight.type);
  const bool is_calibrated = linear.rotation && is_quantised(stored);
  if (mode == WeightMode::native || model::is_router(role) || is_calibrated) return stored;
  if (mode == WeightMode::q8) return Format::q8;
  if (mode == WeightMode::q4 && !model::needs_8_bits(role)) return is_small(stored) ? stored : Format::q4;
  return is_quantised(stored) ? stored : Format::q8;
}

// Making a row would allocate, so an embedding that needs that is packed.
bool leaves_embedding_unpacked(const model::Model& model) {
  return model.spec.drafting_head && !model.embedding().make_row;
}

// The matrices in their order in memory, and so in the weight cache's files: each layer's, with those of one
// expert together and the router last, and then those outside the layers.
std::vector<Packing> plan_packing(const model::Model& model, WeightMode mode) {
  std::vector<Packing> packings;
  for (const auto& [id, linear] : model.linears) {
    if (id.role == Role::embedding && (model.tied || leaves_embedding_unpacked(model))) continue;
    if (id.role == Role::layer_embedding) continue;
    packings.push_back({id, &linear.weight, choose_format(linear, id.role, mode)});
  }
  std::ranges::sort(packings, {}, [](const Packing& packing) {
    const WeightId& id = packing.id;
    return std::tuple(id.layer == model::kNoLayer, id.layer, model::is_router(id.role), id.expert, id.role);
  });
  return packings;
}

// Everything but the matrix.
Linear unpacked_parts(const model::Linear& source) {
  Linear linear{.bias = source.bias,
                .scale = source.scale,
                .input_range = source.input_range,
                .output_range = source.output_range};
  linear.bias.resize(padded(static_cast<int>(source.bias.size())));
  if (!source.rotation) return linear;
  linear.rotates_input = source.rotation->size > 1;
  if (linear.rotates_input && source.rotation->size != kBlockColumns)
    fail(ErrorKind::internal, "the CPU backend rotates only blocks of {}", kBlockColumns);
  // The kernel's transform is not normalised.
  for (const float scale : source.rotation->scales)
    linear.input_factors.push_back(scale / std::sqrt(static_cast<float>(source.rotation->size)));
  linear.input_factors.resize(padded(source.weight.columns));
  return linear;
}

// A matrix with a rotation gets its input transformed, so the rows that reduce that input get the inverse
// transform.
std::vector<float> for_transformed_input(const model::LowRank& change, const Linear& linear, int columns,
                                         const Kernels& kernels) {
  std::vector<float> down, row(padded(columns)), inverses(row.size());
  for (int i = 0; i < columns; ++i) {
    inverses[i] = linear.input_factors.empty()
                      ? 1
                      : 1 / (linear.input_factors[i] * (linear.rotates_input ? kBlockColumns : 1));
  }
  for (std::size_t first = 0; first < change.down.size(); first += columns) {
    std::fill(std::copy_n(&change.down[first], columns, row.begin()), row.end(), 0.0F);
    if (linear.rotates_input) {
      kernels.rotate_blocks(row.data(), inverses.data(), kBlockColumns, padded(columns) / kBlockColumns,
                            row.data());
    } else {
      std::ranges::transform(row, inverses, row.begin(), std::multiplies());
    }
    down.insert(down.end(), row.begin(), row.end());
  }
  return down;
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

// Whether a matrix is multiplied in one parallel loop with the one before it in memory.
bool joins_previous(Role role) {
  constexpr std::array kRoles{
      Role::k, Role::v, Role::output_gate, Role::recurrent_gate, Role::write_strength, Role::decay, Role::up};
  return std::ranges::count(kRoles, role) > 0;
}

// In decoding, a thread reads the same part of a loop's weights for every token. Any thread may get an
// expert.
void place_near_threads(std::span<const Packing> packings, std::span<const std::byte> memory,
                        const base::ThreadPool& pool, int threads) {
  if (std::ranges::any_of(packings, [](const Packing& packing) { return packing.id.expert > 0; }))
    return pool.interleave(memory);
  for (auto next = packings.begin(); next != packings.end();) {
    std::size_t bytes = 0;
    do {
      bytes += PackedMatrix::bytes_for(*next->source, next->format);
    } while (++next != packings.end() && joins_previous(next->id.role));
    pool.place(memory.first(bytes), threads);
    memory = memory.subspan(bytes);
  }
}

std::string describe(const std::array<std::size_t, kFormats>& bytes) {
  constexpr std::array<const char*, kFormats> kNames{
      "f32",    "f16",   "bf16", "q8",      "q4",     "q5",    "q4k",     "q5k",
      "q6",     "q4_1",  "q5_1", "u8",      "u4",     "q2k",   "q3k",     "iq4_nl",
      "iq4_xs", "mxfp4", "iq1",  "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s"};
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

void Linear::transform_input(const Kernels& kernels, const float* in, int first_column, int factor_stride,
                             int blocks, float* out) const {
  const float* factors = &input_factors[first_column];
  if (rotates_input) return kernels.rotate_blocks(in, factors, factor_stride, blocks, out);
  for (; blocks > 0; --blocks, in += kBlockColumns, factors += factor_stride)
    out = std::transform(in, in + kBlockColumns, factors, out, std::multiplies());
}

std::size_t packed_bytes(const model::Model& model, WeightMode mode) {
  std::size_t bytes = 0;
  for (const Packing& packing : plan_packing(model, mode))
    bytes += PackedMatrix::bytes_for(*packing.source, packing.format);
  return bytes;
}

Weights::Weights(const model::Model& model, const Settings& settings, const Kernels& kernels,
                 base::ThreadPool& pool, const Weights* target)
    : Vectors(model), linears_(table_size(model.spec)), layer_embeddings_(model) {
  for (const auto& [id, linear] : model.linears) place_of(id) = unpacked_parts(linear);
  pack_adapters(model, settings, kernels);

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
  place_near_threads(packings, packed_, pool, settings.generate_threads);

  if (target != nullptr) {
    place_of(Role::embedding) = target->linear(Role::embedding);
  } else if (leaves_embedding_unpacked(model)) {
    unpacked_embedding_ = model.embedding();
    embedding_storage_ = model.storage;
  } else if (model.tied) {
    place_of(Role::embedding) = place_of(Role::lm_head);
  }
}

void Weights::pack_adapters(const model::Model& model, const Settings& settings, const Kernels& kernels) {
  const bool keeps_float32 = settings.weights == WeightMode::native;
  for (std::size_t index = 0; index < model.adapters.size(); ++index) {
    std::size_t bytes = std::size_t{2} << 20U;  // The heap takes whatever padding needs beyond this.
    for (const auto& [id, change] : model.adapters[index]->changes)
      bytes += (change.down.size() + change.up.size()) * sizeof(float);
    const auto arena = std::make_shared<LowRankArena>(bytes);
    for (const auto& [id, change] : model.adapters[index]->changes) {
      const model::Matrix& matrix = model.linears.at(id).weight;
      const int rank = (change.rank + kStripRows - 1) / kStripRows * kStripRows,
                columns = padded(matrix.columns);
      Linear& linear = place_of(id);
      linear.adapters.resize(model.adapters.size());
      arena->changes.push_back(
          {{for_transformed_input(change, linear, matrix.columns, kernels), columns, rank, columns,
            keeps_float32, arena->resource},
           {change.up, change.rank, padded(matrix.rows), rank, keeps_float32, arena->resource}});
      linear.adapters[index] = {arena, &arena->changes.back()};
      largest_adapter_ = {std::max(largest_adapter_.rank, rank), std::max(largest_adapter_.columns, columns)};
    }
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
  const bool is_rotated =
      std::ranges::any_of(model.linears, [](const auto& entry) { return entry.second.rotation != nullptr; });
  const WeightCache cache(settings, model, bytes, kernels,
                          is_rotated ? "packed after calibration" : "packed");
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
      if (settings.on_pack) settings.on_pack(finished, bytes);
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
  std::vector<Linear>& linears = linears_[table_index(id)];
  if (id.expert >= std::ssize(linears)) linears.resize(id.expert + 1);
  return linears[id.expert];
}

void Weights::read_embedding(Token token, float* out) const {
  if (const std::optional<model::Matrix>& matrix = unpacked_embedding_) {
    matrix->read_floats(token, out);
  } else {
    linear(Role::embedding).weight.read_row(token, out);
  }
}

// This hashes the packed matrices, because the model's files may have been replaced since they were read.
void Weights::add_to(base::Hasher& hasher) const {
  layer_embeddings_.require_unchanged_files();
  hasher.add(packed_);
  for (std::size_t index = 0; index < linears_.size(); ++index) {
    hasher.add(vectors_[index]).add(biases_[index]);
    for (const Linear& linear : linears_[index]) {
      hasher.add(std::array{linear.bias.size()}).add(linear.bias).add(std::array{linear.scale});
      hasher.add(linear.input_factors);
      for (const std::optional<model::Range>& range : {linear.input_range, linear.output_range}) {
        if (range) hasher.add(std::array{range->least, range->most});
      }
    }
  }
  if (unpacked_embedding_) hasher.add(unpacked_embedding_->data);
  hasher.add(layer_embeddings_.bytes());
}

}  // namespace octavo::cpu
