#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/token.h"

namespace octavo {

// An unset field takes the model's default, from its generation_config.json.
struct Sampling {
  std::optional<float> temperature;  // 0 is greedy
  std::optional<int> top_k;          // 0 keeps all
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;  // on the tokens of the prompt and the answer
  std::optional<float> presence_penalty;    // on the tokens of the answer
  std::optional<float> frequency_penalty;   // on the tokens of the answer
  std::optional<std::uint64_t> seed;        // unset: a fixed seed, so that a request is repeatable
};

struct Alternative {
  Token token = 0;
  float logprob = 0;
};

// One generated token.
struct Piece {
  int sample = 0;  // which of generate_many's answers it belongs to
  Token token = 0;
  float logprob = 0;
  std::string_view text;  // valid UTF-8, and empty while text is held back; lives until the callback returns
  std::span<const Alternative> alternatives;  // the likeliest `top_logprobs` tokens; lives as long
  bool is_end = false;                        // an end token, which has no text of its own
};

struct GenerateOptions {
  static constexpr int kMaxTopLogprobs = 20;

  Sampling sampling;
  std::optional<int> max_tokens;  // unset: until an end token or the end of the context
  std::vector<std::string> stop;  // the answer ends before the first of these
  bool ignore_end_tokens = false;

  // The callbacks run on the thread that asked, between steps. If one throws, the request ends with that.
  std::function<void(int done, int total)> on_prefill;
  std::function<void(const Piece&)> on_piece;
  std::stop_token
      cancel;  // a stop request takes effect within one step; text held back then is only in the result

  bool dense = false;  // whatever the option `sparse` says

  std::map<Token, float> logit_bias;  // added after the penalties; from -100 to 100
  int top_logprobs = 0;

  // At most one of these. The answer then fits it, unless it ends for its length or is cancelled.
  std::string json_schema;
  std::string structural_tag;  // XGrammar's JSON form for text with constrained parts

  std::string cache_salt;  // only requests with the same salt share cached prefixes; not for a Sequence
};

struct EmbedOptions {
  std::optional<int> dimensions;  // keeps the first so many, before the vector is normalised
  std::string cache_salt;
  std::stop_token cancel;  // the result is then empty
};

enum class FinishReason { stop, length, cancelled };

struct DraftCounts {
  int proposed = 0;       // guesses that the model checked
  int accepted = 0;       // of those, the ones that each saved it a pass
  int target_passes = 0;  // of the model, that gave tokens
};

struct Generation {
  std::string text;
  std::vector<Token> tokens;    // with the end token, if one came
  std::vector<float> logprobs;  // of each token, before temperature, filters and penalties
  FinishReason finish_reason = FinishReason::stop;
  int prompt_tokens = 0;
  int cached_tokens = 0;  // prompt tokens whose keys and values were already in the cache
  double prefill_ms = 0;  // until the first token
  double decode_ms = 0;   // from the first token to the last
  DraftCounts draft;
  float density = 1;                      // the share of attention that the prompt's new tokens computed
  std::vector<Alternative> alternatives;  // [tokens, top_logprobs], the likeliest first
  std::string stop_string;                // the one that ended the answer, if any did
};

}  // namespace octavo
