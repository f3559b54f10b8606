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

#include "octavo/picture.h"
#include "octavo/retrieval.h"
#include "octavo/token.h"

namespace octavo {

// An unset field takes the model's default, from its generation_config.json.
struct Sampling {
  std::optional<float> temperature;  // 0 is greedy decoding.
  std::optional<int> top_k;          // 0 keeps all tokens.
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;  // Applies to the tokens of the prompt and of the answer.
  std::optional<float> presence_penalty;    // Applies to the tokens of the answer.
  std::optional<float> frequency_penalty;   // Applies to the tokens of the answer.
  std::optional<std::uint64_t> seed;        // If unset, a fresh one is drawn, and reported in the result.

  // These have llama.cpp's meanings. docs/commands.md describes them.
  std::optional<int> repeat_last_n;  // The repetition penalty covers this many tokens; -1 is all.
  std::optional<float> typical_p;
  std::optional<float> xtc_probability, xtc_threshold;
  std::optional<float> dry_multiplier, dry_base;
  std::optional<int> dry_allowed_length, dry_penalty_last_n;

  std::optional<int> min_new_tokens;        // No end token or stop token comes before this many tokens.
  std::optional<int> no_repeat_ngram_size;  // No run of this many tokens comes twice, the prompt included.
};

struct Alternative {
  Token token = 0;
  float logprob = 0;
};

// One generated token.
struct Piece {
  int sample = 0;  // Which of the answers of generate_many or generate_batch it belongs to.
  Token token = 0;
  float logprob = 0;
  // These two views are valid until the callback returns.
  std::string_view text;                      // Valid UTF-8. It is empty while text is held back.
  std::span<const Alternative> alternatives;  // The `top_logprobs` likeliest tokens.
  bool is_end = false;                        // An end token, which has no text of its own.
};

// Where the KV that a request computes may stay for later requests.
enum class Retention {
  disk,    // In memory, and in the disk cache if there is one.
  memory,  // In memory alone.
  none,    // Nowhere. The request reuses no other request's KV either.
};

struct GenerateOptions {
  static constexpr int kMaxTopLogprobs = 20;

  Sampling sampling;
  std::optional<int> max_tokens;  // If unset, the model's own limit applies, or else the context's.
  std::vector<std::string> stop;  // The answer ends before the first of these, or of the model's own.
  bool ignore_end_tokens = false;

  // The callbacks run on the thread that made the call. If one throws, the call ends with that exception.
  std::function<void(int done, int total)> on_prefill;
  std::function<void(const Piece&)> on_piece;
  // A stop request takes effect within one layer of the model. Text that was held back for a possible stop
  // string is then in the result, but in no piece.
  std::stop_token cancel;

  bool dense = false;  // Uses dense attention even if the option `sparse` is set.

  std::map<Token, float> logit_bias;  // From -100 to 100. It is added after the penalties.
  int top_logprobs = 0;

  // Give at most one of these. The answer then conforms to it, unless it is cut off or cancelled.
  std::string json_schema;
  std::string structural_tag;  // XGrammar's JSON form for text with constrained parts.

  // Only requests with the same salt share cached prefixes. A Sequence takes none.
  std::string cache_salt;

  // Requests with different callers share no KV past the first `shared_tokens` of their prompts, which are
  // typically the system prompt and the tools. A Sequence takes none of these three.
  std::string caller;
  int shared_tokens = 0;
  Retention retention = Retention::disk;

  // The markers around a chat model's thinking, such as <think> and </think>. If the prompt ends with the
  // first, or the answer starts with it, stop strings count only after the second. With only the second, the
  // answer starts inside its thinking.
  std::string thinking_start;
  std::string thinking_end;

  // The text leaves out special tokens, except those whose names occur in one of these strings, in a stop
  // string or in a thinking marker, and those that a schema or a structural tag allows.
  std::vector<std::string> shown_markers;

  // After this many tokens of thinking, `thinking_end` is written for the model, which then answers.
  std::optional<int> thinking_budget;

  std::string grammar;  // In llama.cpp's GBNF. It excludes `json_schema` and `structural_tag`.

  // For the DRY penalty, no repetition reaches across a token whose text holds one of these. If it is unset,
  // they are the newline, the colon, the double quote and the asterisk.
  std::optional<std::vector<std::string>> dry_sequence_breakers;

  // Called once, before the first `on_prefill`, with the prompt tokens whose KV was found in the cache.
  std::function<void(int tokens)> on_cached;

  // A Sequence takes neither of these.
  std::vector<Picture> pictures;  // Those whose tokens are in the prompt, from Chat::shown_pictures.
  std::string adapter;            // The name of one of Options::adapters. If it is empty, `lora` applies.

  std::vector<Token> stop_token_ids;  // They act as end tokens, even with `ignore_end_tokens`.
  bool keep_stop_string = false;      // The text ends after the stop string, and not before it.
  std::string regex;                  // The whole answer matches it. It excludes the other constraints.
};

// These mean what num_beams, length_penalty and early_stopping mean in transformers.
struct BeamOptions {
  static constexpr int kMaxBeams = 256;

  // When the search ends, once it has as many finished answers as beams.
  enum class Stopping {
    heuristic,  // When no beam would beat them at its present length.
    early,      // At once.
    never,      // When no beam could beat them at any length.
  };

  int beams = 4;
  float length_penalty = 1;  // A score is the log-probability, divided by the length to this power.
  Stopping stopping = Stopping::heuristic;
};

// How likely a model finds each token of a text, given those before it. The first token has no entry.
struct Scores {
  std::vector<float> logprobs;
  std::vector<Alternative> alternatives;  // [tokens - 1, top_logprobs], the likeliest first.
};

enum class FinishReason { stop, length, cancelled };

struct DraftCounts {
  int proposed = 0;       // Draft tokens that the model verified.
  int accepted = 0;       // Draft tokens that it accepted. Each saved a forward pass.
  int target_passes = 0;  // The model's forward passes that gave tokens.
};

struct Generation {
  std::string text;
  std::vector<Token> tokens;    // It includes the end token, if one was sampled.
  std::vector<float> logprobs;  // One for each token, before temperature, filters and penalties.
  FinishReason finish_reason = FinishReason::stop;
  int prompt_tokens = 0;
  int cached_tokens = 0;  // The prompt tokens whose KV was already in the cache.
  double prefill_ms = 0;  // The time until the first token.
  double decode_ms = 0;   // The time from the first token to the last.
  DraftCounts draft;
  float density = 1;                      // The share of dense attention that the prefill computed.
  std::vector<Alternative> alternatives;  // [tokens, top_logprobs], the likeliest first.
  std::string stop_string;                // The stop string that ended the answer, if one did.
  std::uint64_t seed = 0;                 // With this seed, the same request gives the same answer again.
  // The prompt tokens whose KV was cached, but which ran again because no recurrent state was kept nearer.
  int replayed_tokens = 0;
  float score = 0;  // Only a beam search sets it.
};

}  // namespace octavo
