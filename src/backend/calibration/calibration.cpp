#include "backend/calibration/calibration.h"

#include <fmt/format.h>

#include <cstring>

#include "backend/calibration/quantiser.h"
#include "backend/calibration/sample_inputs.h"
#include "backend/cpu/instruction_set.h"
#include "backend/cpu/weight_cache.h"
#include "formats/quantised.h"

namespace octavo::calibration {
namespace {

using formats::ElementType;
using model::Role;

constexpr int kMaxRotationSize = 256;
// Blocks of moments have up to 512 columns, or 256 if they would take more than this. Large models lose less
// anyway.
constexpr std::size_t kMomentBytes = 1 << 30U;
constexpr std::size_t kMinSlowBytes = 16 << 20U;  // Less takes only a few seconds.

// An input, and the matrices that read it. Stored, it is its rotation's scales and then those matrices.
struct Input {
  int columns() const { return sources.front().columns; }
  std::size_t scale_bytes() const { return columns() * sizeof(float); }

  std::vector<model::WeightId> readers;
  std::vector<model::Matrix> sources, targets;  // The targets have no data yet.
  int rotation_size = formats::Run::kSize;
};

// Whether quantising it again would only lose accuracy. An NPU needs that for small groups, unless the
// weights were made for OpenVINO.
bool stays_as_stored(const model::Matrix& matrix, Scales scales) {
  const bool has_4_bits = formats::byte_size(matrix.type, 256) <= formats::byte_size(ElementType::u4, 256);
  return has_4_bits && (scales == Scales::by_block || matrix.group > 0);
}

// The first MLP turns each token's embedding into what all later layers read. In SmolLM2-1.7B it alone would
// cause a third of the loss.
bool keeps_8_bits(model::WeightId id) {
  return model::needs_8_bits(id.role) ||
         (id.layer == 0 && (id.role == Role::gate || id.role == Role::up || id.role == Role::down));
}

// With one scale for a row, a larger rotation evens its weights out more.
int rotation_size_for(int columns, Scales scales) {
  int size = scales == Scales::by_row ? kMaxRotationSize : formats::Run::kSize;
  while (columns % size != 0) size -= formats::Run::kSize;
  return size;
}

std::vector<std::vector<Role>> readers_by_input(const model::LayerSpec& layer) {
  std::vector<std::vector<Role>> all;
  if (layer.has_attention()) all.push_back({Role::q, Role::k, Role::v, Role::output_gate});
  if (layer.is_recurrent())
    all.push_back({Role::recurrent_input, Role::recurrent_gate, Role::write_strength, Role::decay});
  if (layer.has_mixer()) all.push_back({model::mixer_output_role(layer)});
  if (layer.dense_mlp() != nullptr) all.insert(all.end(), {{Role::up, Role::gate}, {Role::down}});
  return all;
}

std::vector<Input> plan_inputs(const model::Model& model, Scales scales) {
  std::vector<Input> inputs;
  for (int layer = 0; layer < model.spec.layer_count(); ++layer) {
    for (const std::vector<Role>& roles : readers_by_input(model.spec.layers[layer])) {
      Input input;
      for (const Role role : roles) {
        const auto found = model.linears.find({layer, role});
        if (found == model.linears.end()) continue;
        const model::Matrix& source = input.sources.emplace_back(found->second.weight);
        input.readers.push_back(found->first);
        input.targets.push_back({.type = keeps_8_bits(found->first) ? ElementType::q8_0 : ElementType::q4_0,
                                 .rows = source.rows,
                                 .columns = source.columns,
                                 .group = scales == Scales::by_row ? source.columns : formats::Run::kSize});
      }
      const auto stays = [&](const model::Matrix& source) { return stays_as_stored(source, scales); };
      const bool has_rotation = model.linears.at(input.readers.front()).rotation != nullptr;
      if (has_rotation || input.columns() % formats::Run::kSize != 0 ||
          std::ranges::any_of(input.sources, stays))
        continue;
      input.rotation_size = rotation_size_for(input.columns(), scales);
      inputs.push_back(std::move(input));
    }
  }
  return inputs;
}

std::size_t stored_bytes(std::span<const Input> inputs) {
  std::size_t bytes = 0;
  for (const Input& input : inputs) {
    bytes += input.scale_bytes();
    for (const model::Matrix& target : input.targets) bytes += target.rows * target.row_bytes();
  }
  return bytes;
}

// Sampling runs the whole model, which would take hours from the disk.
bool fits_in_memory(const model::Model& model, const cpu::Settings& host) {
  std::size_t bytes = 0;
  for (const auto& [id, linear] : model.linears) {
    const std::size_t count = static_cast<std::size_t>(linear.weight.rows) * linear.weight.columns;
    if (id.role != Role::layer_embedding)
      bytes += formats::byte_size(model::needs_8_bits(id.role) ? ElementType::q8_0 : ElementType::u4, count);
  }
  return bytes <= host.memory_bytes;
}

// The calibrated weights, and the source's files for all the others.
struct Storage {
  std::span<const std::byte> bytes() const {
    return file ? file->bytes() : std::span(memory.data(), memory.size());
  }

  std::shared_ptr<const void> source;
  base::LazyMemory memory;
  std::optional<base::MappedFile> file;
};

void fill(Storage& storage, const model::Model& model, std::span<const Input> inputs,
          const cpu::Kernels& kernels, base::ThreadPool& pool,
          const std::function<void(int, int)>& on_progress) {
  // Sampling counts as the first half of the work.
  const int half = static_cast<int>(inputs.size());
  const auto report = [&](int done) {
    if (on_progress) on_progress(done, 2 * half);
  };
  std::size_t columns = 0;
  for (const Input& input : inputs) columns += input.columns();
  const int block_size = columns * 512 * sizeof(float) <= kMomentBytes ? 512 : 256;
  MomentsByInput moments;
  for (const Input& input : inputs)
    moments.try_emplace(input.readers.front(), input.columns(),
                        block_size / input.rotation_size * input.rotation_size);
  sample_inputs(model, kernels, pool, moments, [&](double share) { report(static_cast<int>(share * half)); });
  int done = half;
  storage.memory = base::LazyMemory(stored_bytes(inputs));
  std::byte* out = storage.memory.data();
  for (const Input& input : inputs) {
    const Quantiser quantiser(input.sources, std::move(moments.at(input.readers.front())),
                              input.rotation_size, kernels, pool);
    out = std::ranges::copy(std::as_bytes(quantiser.input_scales()), out).out;
    for (std::size_t i = 0; i < input.sources.size(); ++i) {
      quantiser.quantise(input.sources[i], input.targets[i], out);
      out += input.targets[i].rows * input.targets[i].row_bytes();
      if (model.evict) model.evict(input.sources[i].data);
    }
    report(++done);
  }
}

model::Model with_weights_from(const std::shared_ptr<const Storage>& storage, model::Model model,
                               std::span<const Input> inputs) {
  const std::byte* next = storage->bytes().data();
  for (const Input& input : inputs) {
    const auto rotation = std::make_shared<model::Rotation>(
        model::Rotation{input.rotation_size, std::vector<float>(input.columns())});
    std::memcpy(rotation->scales.data(), next, input.scale_bytes());
    next += input.scale_bytes();
    for (std::size_t i = 0; i < input.readers.size(); ++i) {
      model::Linear& linear = model.linears.at(input.readers[i]);
      linear.rotation = rotation;
      linear.weight = input.targets[i];
      linear.weight.data = {next, linear.weight.rows * linear.weight.row_bytes()};
      next += linear.weight.data.size();
    }
  }
  model.storage = storage;
  model.evict = [storage, evict_source = model.evict](std::span<const std::byte> range) {
    if (evict_source) evict_source(range);
    if (storage->file) storage->file->evict(range);
  };
  return model;
}

}  // namespace

model::Model calibrate(const model::Model& model, Scales scales, const cpu::Settings& host) {
  const std::vector<Input> inputs = plan_inputs(model, scales);
  if (inputs.empty() || model.spec.drafting_head || cpu::why_unsupported(model.spec) ||
      !fits_in_memory(model, host))
    return model;
  const cpu::Kernels& kernels = *cpu::choose_instruction_set(host.instruction_set).kernels;
  base::ThreadPool pool(std::max(host.prefill_threads, host.generate_threads));
  // LongRoPE's frequencies follow the context, and the samples follow them.
  const std::string contents =
      fmt::format("calibrated {} {}", static_cast<int>(scales), model.spec.main_attention().rope.kind);
  cpu::Settings caching = host;
  caching.min_cached_bytes = std::min<std::uint64_t>(host.min_cached_bytes, kMinSlowBytes);
  const cpu::WeightCache cache(caching, model, stored_bytes(inputs), kernels, contents);
  const auto storage = std::make_shared<Storage>(Storage{.source = model.storage, .file = cache.open(pool)});
  if (!storage->file) {
    if (host.on_warning && stored_bytes(inputs) >= kMinSlowBytes) {
      host.on_warning(fmt::format("calibrating the 4-bit weights, which may take minutes; {}",
                                  cache.is_used() ? "later starts take them from weight_cache"
                                                  : "with a weight_cache that is done only once"));
    }
    fill(*storage, model, inputs, kernels, pool, host.on_calibrate);
    cache.save(storage->bytes(), pool);
    storage->file = cache.open(pool);  // Unlike memory, a file can be evicted while a backend copies it.
    if (storage->file) storage->memory = {};
  }
  return with_weights_from(storage, model, inputs);
}

}  // namespace octavo::calibration
