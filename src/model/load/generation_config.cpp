#include "model/load/generation_config.h"

#include <algorithm>
#include <limits>

namespace octavo::model {
namespace {

using formats::Fields;
using formats::Json;

int clamped_to_int(std::int64_t count) {
  return static_cast<int>(std::clamp<std::int64_t>(count, 0, std::numeric_limits<int>::max()));
}

void add_tokens(const Fields& fields, std::string_view key, std::vector<Token>& tokens) {
  // Iterating over a single value visits that value.
  for (const Json& id : fields[key]) {
    if (!id.is_number_integer()) fields.refuse(key, "a token id, or a list of them");
    tokens.push_back(id.get<Token>());
  }
}

Sampling read_sampling(const Fields& generation) {
  Sampling sampling;
  sampling.temperature = generation.number("temperature");
  if (const auto samples = generation.boolean("do_sample"))
    sampling.temperature = *samples ? sampling.temperature.value_or(1.0F) : 0.0F;
  if (const auto top_k = generation.integer("top_k")) sampling.top_k = clamped_to_int(*top_k);
  sampling.top_p = generation.number("top_p");
  sampling.min_p = generation.number("min_p");
  sampling.repetition_penalty = generation.number("repetition_penalty");
  sampling.presence_penalty = generation.number("presence_penalty");
  sampling.frequency_penalty = generation.number("frequency_penalty");
  return sampling;
}

}  // namespace

GenerationDefaults read_generation_defaults(const std::filesystem::path& folder, const Config& config) {
  const std::filesystem::path path = folder / "generation_config.json";
  const Config generation = Config::of_optional_file(path);
  GenerationDefaults defaults{read_sampling(generation)};
  add_tokens(generation, "suppress_tokens", defaults.barred_tokens);
  add_tokens(generation, "eos_token_id", defaults.end_tokens);
  add_tokens(config.has("eos_token_id") ? config : config.text_model(), "eos_token_id", defaults.end_tokens);
  for (const Json& stop : generation["stop_strings"]) {
    if (!stop.is_string()) generation.refuse("stop_strings", "a string, or a list of them");
    if (!stop.get_ref<const std::string&>().empty()) defaults.stop_strings.push_back(stop);
  }
  if (const auto limit = generation.integer("max_new_tokens"); limit > 0)
    defaults.max_new_tokens = clamped_to_int(*limit);
  return defaults;
}

}  // namespace octavo::model
