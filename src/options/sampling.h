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
  std::string_view synonym;  // Its name in llama.cpp, Ollama or vLLM, if that differs.
};

// The window of Ollama's repetition penalty, which applies to its Modelfiles and its API.
inline constexpr int kOllamaRepeatLastN = 64;

inline constexpr std::tuple kSamplingOptions{
    SamplingOption<float>{"temperature", &Sampling::temperature, 0, 1000, "Divides the logits; 0 is greedy"},
    SamplingOption<int>{"top_k", &Sampling::top_k, 0, std::numeric_limits<int>::max(),
                        "Keep the likeliest N tokens; 0 keeps all"},
    SamplingOption<float>{"top_p", &Sampling::top_p, 0, 1,
                          "Keep the likeliest tokens that make up this share"},
    SamplingOption<float>{"min_p", &Sampling::min_p, 0, 1, "Keep tokens this likely, relative to the best"},
    SamplingOption<float>{"repetition_penalty", &Sampling::repetition_penalty, 0.001F, 1000,
                          "Scales down the logits of tokens in the prompt or the answer; 1 is none",
                          "repeat_penalty"},
    SamplingOption<int>{"repeat_last_n", &Sampling::repeat_last_n, -1, std::numeric_limits<int>::max(),
                        "The latest tokens that the repetition penalty covers; -1 is all",
                        "repetition_penalty_range"},
    SamplingOption<float>{"presence_penalty", &Sampling::presence_penalty, -1000, 1000,
                          "Subtracted from the logits of tokens in the answer; 0 is none"},
    SamplingOption<float>{"frequency_penalty", &Sampling::frequency_penalty, -1000, 1000,
                          "Subtracted once for each use of a token in the answer; 0 is none"},
    SamplingOption<float>{"typical_p", &Sampling::typical_p, 0, 1,
                          "Keep the most typical tokens that make up this share; 1 keeps all", "typ_p"},
    SamplingOption<float>{"xtc_probability", &Sampling::xtc_probability, 0, 1,
                          "How often XTC drops the likeliest tokens; 0 is never"},
    SamplingOption<float>{"xtc_threshold", &Sampling::xtc_threshold, 0, 1,
                          "XTC keeps only the least likely of the tokens above this probability"},
    SamplingOption<float>{"dry_multiplier", &Sampling::dry_multiplier, 0, 1000,
                          "The DRY penalty for extending a repetition; 0 is none"},
    SamplingOption<float>{"dry_base", &Sampling::dry_base, 0, 1000,
                          "Each further token of a repetition multiplies DRY's penalty by this"},
    SamplingOption<int>{"dry_allowed_length", &Sampling::dry_allowed_length, 0, 1000,
                        "DRY lets a repetition grow to this many tokens"},
    SamplingOption<int>{"dry_penalty_last_n", &Sampling::dry_penalty_last_n, -1,
                        std::numeric_limits<int>::max(),
                        "The latest tokens in which DRY looks for repetitions; -1 is all"},
    SamplingOption<int>{"no_repeat_ngram_size", &Sampling::no_repeat_ngram_size, 0, 1000,
                        "No run of this many tokens comes twice, the prompt included; 0 allows any"},
    SamplingOption<int>{"min_new_tokens", &Sampling::min_new_tokens, 0, std::numeric_limits<int>::max(),
                        "No end token comes before this many tokens", "min_tokens"},
    SamplingOption<std::uint64_t>{"seed", &Sampling::seed, 0, std::numeric_limits<std::uint64_t>::max(),
                                  "The same seed gives the same answer; -1 draws one [-1]"}};

template <class Visit>
void for_each_sampling_option(const Visit& visit) {
  std::apply([&](const auto&... option) { (visit(option), ...); }, kSamplingOptions);
}

// Refuses a value that is out of its range.
void check_sampling(const Sampling& sampling);

}  // namespace octavo::options
