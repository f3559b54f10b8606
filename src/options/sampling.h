#pragma once

#include <limits>
#include <string_view>
#include <tuple>

#include "octavo/generation.h"

// The fields of a request's `Sampling`, from which flags and Python's keywords derive. Their defaults come
// from the model, or else from sampling::Parameters.
namespace octavo::options {

template <class Number>
struct SamplingOption {
  std::string_view key;
  std::optional<Number> Sampling::*field;
  Number least, most;
  std::string_view help;
};

inline constexpr std::tuple kSamplingOptions{
    SamplingOption<float>{"temperature", &Sampling::temperature, 0, 1000, "Divides the logits; 0 is greedy"},
    SamplingOption<int>{"top_k", &Sampling::top_k, 0, std::numeric_limits<int>::max(),
                        "Keep the likeliest N tokens; 0 keeps all"},
    SamplingOption<float>{"top_p", &Sampling::top_p, 0, 1,
                          "Keep the likeliest tokens that make up this share"},
    SamplingOption<float>{"min_p", &Sampling::min_p, 0, 1, "Keep tokens this likely, relative to the best"},
    SamplingOption<float>{"repetition_penalty", &Sampling::repetition_penalty, 0.001F, 1000,
                          "Scales down the logits of tokens in the prompt or the answer; 1 is none"},
    SamplingOption<float>{"presence_penalty", &Sampling::presence_penalty, -1000, 1000,
                          "Subtracted from the logits of tokens in the answer; 0 is none"},
    SamplingOption<float>{"frequency_penalty", &Sampling::frequency_penalty, -1000, 1000,
                          "Subtracted once for each use of a token in the answer; 0 is none"},
    SamplingOption<std::uint64_t>{"seed", &Sampling::seed, 0, std::numeric_limits<std::uint64_t>::max(),
                                  "The same seed gives the same answer; -1 draws one [-1]"}};

template <class Visit>
void for_each_sampling_option(const Visit& visit) {
  std::apply([&](const auto&... option) { (visit(option), ...); }, kSamplingOptions);
}

// Refuses a value that is out of its range.
void check_sampling(const Sampling& sampling);

}  // namespace octavo::options
