#include "backend/calibration/sample_inputs.h"

#include <numeric>
#include <random>

#include "backend/cpu/operations.h"
#include "model/forward.h"

namespace octavo::calibration {
namespace {

using model::Role;

constexpr int kTexts = 16;
constexpr int kTextTokens = 160;  // Each text is one page.
static_assert(kTexts * kTextTokens % InputMoments::kRowsAtOnce == 0);

// The CPU backend's operations, which also record the inputs of their matrices.
class RecordingOperations : public cpu::Operations {
 public:
  using Operations::Operations;

  MixerInput project_qkv(const Rows& x, int layer) {
    record({layer, Role::q}, pack(x));
    return Operations::project_qkv(x, layer);
  }

  MixerInput project_recurrent(const Rows& x, int layer) {
    record({layer, Role::recurrent_input}, pack(x));
    return Operations::project_recurrent(x, layer);
  }

  // A layer has only one of the two matrices.
  const cpu::Activations& merge_heads(MixerOutput mixed, int layer) {
    const cpu::Activations& merged = Operations::merge_heads(mixed, layer);
    for (const Role role : {Role::o, Role::recurrent_output}) record({layer, role}, merged);
    return merged;
  }

  const cpu::Activations& gate(const Rows& x, int layer, const model::Mlp& mlp) {
    record({layer, Role::up}, pack(x));
    const cpu::Activations& gated = Operations::gate(x, layer, mlp);
    record({layer, Role::down}, gated);
    return gated;
  }

  std::function<void(model::WeightId, const cpu::Activations&)> record;
};

// Draws from the softmax of the logits.
Token draw_token(std::span<const float> logits, const cpu::Kernels& kernels, std::mt19937& random) {
  std::vector<float> weights(logits.begin(), logits.end());
  weights.resize(cpu::padded(static_cast<int>(logits.size())), -INFINITY);
  const double total = kernels.exponentials(weights.data(), static_cast<int>(weights.size()), 1);
  double left = total * static_cast<double>(random()) / 0x1p32;
  Token token = 0;
  for (; token + 1 < std::ssize(logits) && left >= weights[token]; ++token) left -= weights[token];
  return token;
}

}  // namespace

void sample_inputs(const model::Model& model, const cpu::Kernels& kernels, base::ThreadPool& pool,
                   MomentsByInput& moments, const std::function<void(double)>& on_progress) {
  const model::ModelSpec& spec = model.spec;
  // Plainly rounded weights are close enough, and the model may not fit in memory in any more bits.
  const cpu::Weights weights(
      model, {.weights = cpu::WeightMode::q4, .on_pack = [&](auto, auto) { on_progress(0); }}, kernels, pool);
  cpu::KvStore store(spec, cpu::KvType::f16, kTextTokens, kernels);
  store.reserve_pages(kTexts);
  cpu::RecurrentLayers recurrent(spec, weights, kernels, pool);
  recurrent.reserve_states(kTexts);
  const std::optional<cpu::SparseSettings> dense;
  RecordingOperations ops(spec, weights, kernels, pool, store, recurrent, dense);
  ops.record = [&](model::WeightId input, const cpu::Activations& rows) {
    if (const auto found = moments.find(input); found != moments.end())
      found->second.add(rows, kernels, pool);
  };

  std::mt19937 random(1);
  std::array<backend::PageId, kTexts> pages{};  // Also the ids of the states.
  std::iota(pages.begin(), pages.end(), 0);
  std::array<backend::Row, kTexts> rows;
  std::array<backend::Segment, kTexts> segments;
  const std::size_t vocabulary = spec.vocabulary_size;
  std::vector<float> logits(kTexts * vocabulary);  // They start equal, so a text begins with any token.
  const backend::Batch batch{segments, logits};
  for (int position = 0; position < kTextTokens; ++position) {
    for (int text = 0; text < kTexts; ++text) {
      const Token token =
          draw_token(std::span(logits).subspan(text * vocabulary, vocabulary), kernels, random);
      rows[text] = {.token = token, .position = position, .wants_logits = true};
      segments[text] = {backend::Stage::generate, {&pages[text], 1}, position, {&rows[text], 1}};
      segments[text].state = {position > 0 ? text : cache::kNoState, text, 1};
    }
    ops.prepare(batch);
    RecordingOperations::Rows residual = model::embed(ops, spec);
    for (int layer = 0; layer < spec.layer_count(); ++layer) {
      const RecordingOperations::MixerInput input = model::before_mixer(ops, spec, layer, residual);
      model::after_mixer(ops, spec, layer, model::mix(ops, spec, layer, input), residual);
    }
    model::write_logits(ops, residual);
    on_progress(static_cast<double>(position + 1) / kTextTokens);
  }
}

}  // namespace octavo::calibration
