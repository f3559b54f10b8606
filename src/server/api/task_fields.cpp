#include <fmt/core.h>

#include <charconv>

#include "base/seed.h"
#include "base/text_file.h"
#include "options/sampling.h"
#include "server/api/privacy.h"
#include "server/api/task.h"

namespace octavo::server::api {
namespace {

constexpr std::size_t kMaxStops = 256;
constexpr std::size_t kMaxStopBytes = 1024;
constexpr std::size_t kMaxBreakers = 64;
constexpr float kBanningBias = -100;

// A key is a token id, or as in llama-server, a text whose tokens all get the bias. False bans them.
void add_bias(const Field& field, const Json& key, const Json& value, const Model& model,
              std::map<Token, float>& bias) {
  const std::string text = key.is_string() ? key.get<std::string>() : key.dump();
  std::int64_t id = -1;
  const bool is_id = !key.is_string() || std::from_chars(text.data(), text.data() + text.size(), id).ptr ==
                                             text.data() + text.size();
  if (key.is_number_integer()) id = key;
  if (is_id && (id < 0 || id >= model.engine.vocabulary_size()))
    field.refuse(
        fmt::format("must have token ids from 0 to {} as its keys", model.engine.vocabulary_size() - 1));
  if (text.size() > kMaxStopBytes)
    field.refuse(fmt::format("has a text of more than {} bytes", kMaxStopBytes));
  const float amount = value == false ? kBanningBias : Field(&value, "logit_bias").number();
  for (const Token token : is_id ? std::vector{static_cast<Token>(id)} : model.tokenizer.encode_text(text))
    bias[token] = amount;
}

void read_bias(const Field& field, const Model& model, std::map<Token, float>& bias) {
  if (field && !field.is_list()) {
    for (const auto& item : field.object().items()) add_bias(field, item.key(), item.value(), model, bias);
    return;
  }
  for (const Field& pair : field.items()) {
    if (!pair.is_list() || pair.json().size() != 2) pair.refuse("must be a pair of a token and its bias");
    add_bias(field, pair.json()[0], pair.json()[1], model, bias);
  }
}

void read_breakers(const Field& field, GenerateOptions& options) {
  if (!field) return;
  std::vector<std::string>& breakers = options.dry_sequence_breakers.emplace();
  for (const Field& item : field.items()) breakers.push_back(item.string());
  if (breakers.size() > kMaxBreakers) field.refuse(fmt::format("has more than {} strings", kMaxBreakers));
}

std::uint64_t default_seed(const Model& model) {
  if (const auto seed = model.settings.defaults.sampling.seed) return *seed;
  const Json preset = model.presets.value("seed", Json());
  return preset.is_number_unsigned() ? preset.get<std::uint64_t>() : base::fresh_seed();
}

}  // namespace

void read_sampling(const std::function<Field(const std::string&)>& field_named, Sampling& sampling) {
  options::for_each_sampling_option([&]<class Number>(const options::SamplingOption<Number>& option) {
    for (const std::string_view key : {option.synonym, option.key}) {
      if (key.empty() || key == "seed") continue;
      const Field field = field_named(std::string(key));
      if (!field) continue;
      if constexpr (std::is_same_v<Number, float>) {
        sampling.*option.field = field.number();
      } else {
        sampling.*option.field = std::max<Number>(field.integer(-1), option.least);  // A top_k of -1 is 0.
      }
    }
  });
}

std::uint64_t read_seed(const Field& seed) {
  if (!seed.json().is_number_integer()) seed.refuse("must be a whole number of at most 64 bits");
  const bool is_minus_one = !seed.json().is_number_unsigned() && seed.json() == -1;
  return is_minus_one ? base::fresh_seed() : seed.json().get<std::uint64_t>();
}

void read_logprobs(Body& body, Task& task) {
  task.has_logprobs = body["logprobs"].boolean_or(false);
  if (const Field top = body["top_logprobs"])
    task.options.top_logprobs = top.integer(0, GenerateOptions::kMaxTopLogprobs);
  if (task.options.top_logprobs > 0 && !task.has_logprobs)
    body["top_logprobs"].refuse("needs logprobs to be true");
}

Task read_task(Body& body, const Model& model) {
  Task task;
  task.options = model.settings.defaults;
  task.options.stop.clear();  // make_work adds them, if the request has none.
  body.accept_unused({"store", "service_tier", "speed", "cache_control"});
  task.seed = body["seed"] ? read_seed(body["seed"]) : default_seed(model);
  read_sampling([&](const std::string& key) { return body[key]; }, task.options.sampling);
  read_breakers(body["dry_sequence_breakers"], task.options);
  read_bias(body["logit_bias"], model, task.options.logit_bias);
  if (const Field grammar = body["grammar"]) task.options.grammar = grammar.string();
  task.options.ignore_end_tokens = body["ignore_eos"].boolean_or(task.options.ignore_end_tokens);
  Privacy privacy = read_privacy(body);
  task.options.caller = std::move(privacy.caller);
  task.options.cache_salt = std::move(privacy.salt);
  task.options.retention = privacy.retention;
  task.options.adapter = model.listing->adapter_named(model_name(body));
  task.model_name = task.options.adapter.empty() ? model.name : base::printable(task.options.adapter);
  task.streams = body["stream"].boolean_or(false);
  task.streams_progress = body["return_progress"].boolean_or(false) && task.streams;
  task.streams_timings = body["timings_per_token"].boolean_or(false) && task.streams;
  task.shows_prompt = body["verbose"].boolean_or(model.settings.is_verbose);
  return task;
}

void read_max_tokens(const Field& field, Task& task, int least) {
  if (!field) return;
  const bool exceeds_int =
      field.json().is_number_integer() && field.json().get<double>() > std::numeric_limits<int>::max();
  if (exceeds_int || field.json() == -1)
    return task.options.max_tokens.reset();  // -1 is llama.cpp's no limit.
  task.options.max_tokens = field.integer(least);
  task.only_prefills = task.options.max_tokens == 0;
}

void read_stops(const Field& field, Task& task) {
  if (field && !field.is_string() && !field.is_list()) field.refuse("must be a string or a list of strings");
  if (field.is_list() && field.json().size() > kMaxStops)
    field.refuse(fmt::format("has more than {} strings", kMaxStops));
  for (const Field& stop : field.is_string() ? std::vector{field} : field.items()) {
    if (stop.string().size() > kMaxStopBytes)
      stop.refuse(fmt::format("is longer than {} bytes", kMaxStopBytes));
    if (!stop.string().empty()) task.options.stop.push_back(stop.string());
  }
}

}  // namespace octavo::server::api
