#include "backend/cpu/recurrent_head.h"

#include <array>
#include <cmath>

#include "backend/cpu/head_convolution.h"
#include "base/fail.h"

namespace octavo::cpu {
namespace {

using model::Role;

struct HeadSite {
  int layer, head;
  const Vectors& weights;
  const Kernels& kernels;
  float norm_epsilon;

  float own(Role vector) const { return weights.norm({layer, vector})[head]; }
};

// A head whose state is that of its convolution, and then a matrix as RecurrenceSteps lays it out. It
// convolves its own copy of the queries and keys that it has in common with other heads.
class MatrixHead : public RecurrentHead {
 public:
  std::size_t state_floats() const final { return convolution_.state_floats() + key_size_ * value_size_; }
  std::size_t scratch_floats() const final {
    return convolution_.scratch_floats() + kMaxTokens * (convolution_.width() + value_size_);
  }

  void run(const float* from, float* to, std::span<const Token> tokens, float* scratch) const final {
    const int count = static_cast<int>(tokens.size()), width = convolution_.width(),
              matrix = convolution_.state_floats();
    float* inputs = scratch + convolution_.scratch_floats();
    float* results = inputs + kMaxTokens * width;
    const auto gather = [&](int token, float* place) {
      convolution_.gather(tokens[token].projections, place);
    };
    convolution_.run(from, to, count, gather, scratch, inputs);
    Gates gates{};
    recur({from + matrix, to + matrix, key_size_, value_size_, count, inputs, gates.decays.data(),
           gates.strengths.data(), results},
          tokens, inputs, gates);
    for (int t = 0; t < count; ++t) {
      if (tokens[t].outputs == nullptr) continue;
      float* result = results + t * value_size_;
      adjust_result(inputs + t * width + 2 * key_size_, result);
      std::copy_n(tokens[t].projections + channels_ + first_output_, outputs_, scratch);
      site_.kernels.gate[static_cast<int>(model::Activation::silu)](scratch, result, value_size_);
      std::copy_n(scratch, outputs_, tokens[t].outputs + first_output_);
    }
  }

 protected:
  struct Gates {
    std::array<float, kMaxTokens> decays, strengths;
  };

  // `parts` are the query, the key and the value. In a row of projections, the gates of the results follow
  // `channels`.
  MatrixHead(const HeadSite& site, const std::vector<HeadConvolution::Part>& parts, int taps, int channels)
      : site_(site),
        convolution_(parts, taps, /*applies_silu=*/true, site.layer, site.weights, site.kernels),
        key_size_(padded(parts[1].size)),
        value_size_(padded(parts[2].size)),
        channels_(channels),
        outputs_(parts[2].size),
        first_output_(site.head * outputs_) {}

  // Fills in the `gates` and finishes the `inputs`, to which `steps` points, and runs those steps.
  virtual void recur(const RecurrenceSteps& steps, std::span<const Token> tokens, float* inputs,
                     Gates& gates) const = 0;
  virtual void adjust_result(const float* value, float* result) const = 0;

  HeadSite site_;

 private:
  HeadConvolution convolution_;
  int key_size_, value_size_;  // Padded.
  int channels_, outputs_, first_output_;
};

class DeltaHead final : public MatrixHead {
 public:
  DeltaHead(const model::DeltaNet& spec, const HeadSite& site)
      : MatrixHead(site,
                   {{spec.key_head_of(site.head) * spec.key_size, spec.key_size},
                    {(spec.key_heads + spec.key_head_of(site.head)) * spec.key_size, spec.key_size},
                    {2 * spec.key_heads * spec.key_size + site.head * spec.value_size, spec.value_size}},
                   spec.taps, spec.channels()),
        spec_(spec),
        scales_(2 * padded(spec.key_size), 1) {
    std::fill_n(scales_.begin(), padded(spec.key_size), 1 / std::sqrt(static_cast<float>(spec.key_size)));
  }

 private:
  void recur(const RecurrenceSteps& steps, std::span<const Token> tokens, float* inputs,
             Gates& gates) const override {
    constexpr float kUnitEpsilon = 1e-6F;  // Under the root, when a query or key is scaled to length 1.
    for (int t = 0; t < steps.tokens; ++t, inputs += 2 * steps.key_size + steps.value_size) {
      for (const int at : {0, steps.key_size})
        site_.kernels.rms_norm(inputs + at, &scales_[at], steps.key_size, 1, kUnitEpsilon, inputs + at);
      const float* own = tokens[t].projections + spec_.channels() + spec_.output_size() + site_.head;
      gates.strengths[t] = own[0];
      gates.decays[t] = own[spec_.value_heads] + site_.own(Role::decay_bias);
    }
    site_.kernels.delta_gates(gates.decays.data(), gates.strengths.data(), kMaxTokens,
                              site_.own(Role::decay_rate));
    site_.kernels.delta_rule(steps);
  }

  void adjust_result(const float* /*value*/, float* result) const override {
    site_.kernels.rms_norm(result, site_.weights.norm({site_.layer, Role::recurrent_norm}),
                           padded(spec_.value_size), spec_.value_size, site_.norm_epsilon, result);
  }

  const model::DeltaNet& spec_;
  std::vector<float> scales_;  // Of a unit query's elements, and then of a unit key's.
};

class MambaHead final : public MatrixHead {
 public:
  MambaHead(const model::Mamba2& spec, const HeadSite& site)
      : MatrixHead(
            site,
            {{spec.output_size() + (spec.groups + site.head * spec.groups / spec.heads) * spec.state_size,
              spec.state_size},
             {spec.output_size() + site.head * spec.groups / spec.heads * spec.state_size, spec.state_size},
             {site.head * spec.head_size, spec.head_size}},
            spec.taps, spec.channels()),
        spec_(spec) {}

 private:
  void recur(const RecurrenceSteps& steps, std::span<const Token> tokens, float* /*inputs*/,
             Gates& gates) const override {
    for (int t = 0; t < steps.tokens; ++t)
      gates.decays[t] = tokens[t].projections[spec_.channels() + spec_.output_size() + site_.head] +
                        site_.own(Role::decay_bias);
    site_.kernels.mamba_gates(gates.decays.data(), gates.strengths.data(), kMaxTokens,
                              site_.own(Role::decay_rate));
    site_.kernels.mamba_rule(steps);
  }

  void adjust_result(const float* value, float* result) const override {
    const float skip = site_.own(Role::skip);
    for (int i = 0; i < spec_.head_size; ++i) result[i] += skip * value[i];
  }

  const model::Mamba2& spec_;
};

// Some neighbouring channels of a short convolution. A row of projections is B, C and x.
class ShortConvHead final : public RecurrentHead {
 public:
  static constexpr int kChannels = 256;

  ShortConvHead(const model::ShortConv& spec, const HeadSite& site)
      : all_(spec.size),
        first_(site.head * kChannels),
        count_(std::min(kChannels, spec.size - first_)),
        convolution_({{first_, count_}}, spec.taps, /*applies_silu=*/false, site.layer, site.weights,
                     site.kernels) {}

  std::size_t state_floats() const override { return convolution_.state_floats(); }
  std::size_t scratch_floats() const override {
    return convolution_.scratch_floats() + kMaxTokens * convolution_.width();
  }

  void run(const float* from, float* to, std::span<const Token> tokens, float* scratch) const override {
    const auto write_input = [&](int token, float* place) {
      const float* row = tokens[token].projections;
      convolution_.gather(row, place);
      std::transform(place, place + count_, row + 2 * all_ + first_, place, std::multiplies());
    };
    float* result = scratch + convolution_.scratch_floats();
    convolution_.run(from, to, static_cast<int>(tokens.size()), write_input, scratch, result);
    for (const Token& token : tokens) {
      if (token.outputs != nullptr)
        std::transform(result, result + count_, token.projections + all_ + first_, token.outputs + first_,
                       std::multiplies());
      result += convolution_.width();
    }
  }

 private:
  int all_, first_, count_;
  HeadConvolution convolution_;
};

template <class Head, class Spec>
void add_heads(RecurrentMixer& mixer, const Spec& spec, int count, HeadSite site) {
  for (; site.head < count; ++site.head) mixer.heads.push_back(std::make_unique<Head>(spec, site));
}

}  // namespace

RecurrentMixer make_recurrent_mixer(const model::ModelSpec& spec, int layer, const Vectors& weights,
                                    const Kernels& kernels) {
  const HeadSite site{layer, 0, weights, kernels, spec.norm_epsilon};
  RecurrentMixer mixer{model::recurrent_projections(spec.layers[layer])};
  if (const auto* delta = std::get_if<model::DeltaNet>(&spec.layers[layer].mixer)) {
    add_heads<DeltaHead>(mixer, *delta, delta->value_heads, site);
  } else if (const auto* mamba = std::get_if<model::Mamba2>(&spec.layers[layer].mixer)) {
    add_heads<MambaHead>(mixer, *mamba, mamba->heads, site);
    mixer.norm_group_size = mamba->output_size() / mamba->groups;
    if (mixer.norm_group_size % kCacheLineFloats != 0) {
      fail(ErrorKind::bad_file,
           "the model's groups of Mamba heads have size {}, and only multiples of {} are supported",
           mixer.norm_group_size, kCacheLineFloats);
    }
  } else if (const auto* conv = std::get_if<model::ShortConv>(&spec.layers[layer].mixer)) {
    add_heads<ShortConvHead>(mixer, *conv,
                             (conv->size + ShortConvHead::kChannels - 1) / ShortConvHead::kChannels, site);
  }
  return mixer;
}

}  // namespace octavo::cpu
