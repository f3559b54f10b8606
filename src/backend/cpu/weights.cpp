#include "backend/cpu/weights.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "backend/cpu/weight_cache.h"
#include "base/fail.h"
#include "base/os/system.h"

namespace octavo::cpu {
namespace {

struct Packing {
  const model::Matrix* source;
  PackedMatrix* target;
  Format format;
};

// The vocabulary's matrices lose far more than the others in 4 bits, so they are never cut below 8.
Format choose_format(const model::Matrix& matrix, WeightMode mode, bool is_vocabulary) {
  const Format stored = stored_format(matrix.type);
  if (mode == WeightMode::native) return stored;
  if (mode == WeightMode::q8) return Format::q8;
  if (mode == WeightMode::q4 && !is_vocabulary) return stored == Format::q4k ? stored : Format::q4;
  return is_quantised(stored) ? stored : Format::q8;
}

std::vector<float> padded_copy(std::vector<float> values) {
  values.resize(padded(static_cast<int>(values.size())));
  return values;
}

FusionWeights fusion_vectors(const model::Model& head, const model::Fusion& from) {
  FusionWeights to{.feature_size = from.fc.weight.columns,
                   .hidden_norm = padded_copy(from.hidden_norm),
                   .norm_before_residual = from.norm_before_residual,
                   .embedding = head.embedding,
                   .storage = head.storage};
  for (const std::vector<float>& norm : from.feature_norms) to.feature_norms.push_back(padded_copy(norm));
  if (from.feeds_normed_state) to.state_norm = padded_copy(head.final_norm);
  return to;
}

// Slice by slice, so that the file and its packed copy are never both resident.
void pack(const Packing& packing, const model::Model& model, const Kernels& kernels, base::ThreadPool& pool) {
  constexpr std::size_t kSliceBytes = std::size_t{16} << 20U;
  const model::Matrix& source = *packing.source;
  const int panels = packing.target->panels();
  const std::size_t panel_bytes = source.data.size() / source.rows * kPanelRows;
  const int slice = std::max(static_cast<int>(kSliceBytes / panel_bytes), pool.size());
  for (int first = 0; first < panels; first += slice) {
    pool.run(std::min(slice, panels - first),
             [&](int task, int) { packing.target->pack_panel(source, first + task, kernels); });
    if (model.evict) model.evict(source.data);
  }
}

std::string describe(const std::array<std::size_t, kFormats>& bytes) {
  constexpr std::array<const char*, kFormats> kNames{"f32", "f16", "bf16", "q8", "q4",
                                                     "q5",  "q4k", "q5k",  "q6", "wide"};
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
                 base::ThreadPool& pool)
    : layers(model.layers.size()), final_norm(padded_copy(model.final_norm)) {
  const WeightMode mode = settings.weights;
  std::vector<Packing> packings;
  const auto plan = [&](const model::Linear& source, Linear& target) {
    packings.push_back({&source.weight, &target.weight, choose_format(source.weight, mode, false)});
    target.bias = padded_copy(source.bias);
  };
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const model::LayerWeights& from = model.layers[i];
    Layer& to = layers[i];
    to.attention_norm = padded_copy(from.attention_norm);
    to.mlp_norm = padded_copy(from.mlp_norm);
    to.after_attention_norm = padded_copy(from.after_attention_norm);
    to.after_mlp_norm = padded_copy(from.after_mlp_norm);
    to.q_norm = from.q_norm;
    to.k_norm = from.k_norm;
    plan(from.q, to.q);
    plan(from.k, to.k);
    plan(from.v, to.v);
    plan(from.o, to.o);
    to.mlps.resize(from.mlps.size());
    for (std::size_t m = 0; m < to.mlps.size(); ++m) {
      plan(from.mlps[m].gate, to.mlps[m].gate);
      plan(from.mlps[m].up, to.mlps[m].up);
      plan(from.mlps[m].down, to.mlps[m].down);
    }
    if (!from.router) continue;
    plan(*from.router, to.router.emplace());
    packings.back().format =
        stored_format(from.router->weight.type);  // a small error would change its choice
  }
  packings.push_back({&model.head, &head.weight, choose_format(model.head, mode, true)});
  if (model.fusion) {
    plan(model.fusion->fc, fusion.emplace(fusion_vectors(model, *model.fusion)).fc);
    if (!model.fusion->norms_logits) final_norm.clear();
  } else if (!model.tied) {
    packings.push_back({&model.embedding, &embedding, choose_format(model.embedding, mode, true)});
  }

  std::array<std::size_t, kFormats> sizes{};
  for (const Packing& packing : packings) {
    sizes[static_cast<int>(packing.format)] += PackedMatrix::bytes_for(*packing.source, packing.format);
    (is_quantised(packing.format) ? any_quantised : any_float) = true;
  }
  description = describe(sizes);
  const std::size_t total = std::accumulate(sizes.begin(), sizes.end(), std::size_t{0});
  if (total > base::usable_memory()) {
    fail(ErrorKind::out_of_memory,
         "the weights take {} as {}, and this machine has {}; use weights q4 or a smaller model",
         base::format_bytes(total), description, base::format_bytes(base::usable_memory()));
  }

  const WeightCache cache(settings, model.files, total, &kernels == &kPortableKernels);
  mapping = cache.open();
  if (!mapping) memory = base::LazyMemory(total);
  bytes = mapping ? mapping->bytes().first(total) : std::span(memory.data(), total);
  auto* next = const_cast<std::byte*>(bytes.data());  // only packing writes
  for (const Packing& packing : packings) {
    *packing.target = PackedMatrix(*packing.source, packing.format, next);
    next += PackedMatrix::bytes_for(*packing.source, packing.format);
  }
  // They are read together, and one stream from memory is faster than two.
  for (Layer& layer : layers) {
    for (Mlp& mlp : layer.mlps) PackedMatrix::interleave(mlp.gate.weight, mlp.up.weight);
  }
  if (model.tied) embedding = head.weight;
  if (mapping) return;
  for (const Packing& packing : packings) pack(packing, model, kernels, pool);
  cache.save(bytes);
}

void Weights::add_to(base::Hasher& hasher) const {
  hasher.add(bytes);
  for (const Layer& layer : layers) {
    for (const auto* norm : {&layer.attention_norm, &layer.mlp_norm, &layer.q_norm, &layer.k_norm,
                             &layer.after_attention_norm, &layer.after_mlp_norm})
      hasher.add(*norm);
    for (const Linear* linear : {&layer.q, &layer.k, &layer.v, &layer.o}) hasher.add(linear->bias);
    for (const Mlp& mlp : layer.mlps) hasher.add(mlp.gate.bias).add(mlp.up.bias).add(mlp.down.bias);
  }
  if (!fusion) return;
  for (const std::vector<float>& norm : fusion->feature_norms) hasher.add(norm);
  hasher.add(fusion->fc.bias).add(fusion->hidden_norm).add(fusion->embedding.data);
  hasher.add(std::array{fusion->norm_before_residual});
}

}  // namespace octavo::cpu
