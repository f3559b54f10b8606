#include <fmt/core.h>

#include <charconv>

#include "base/seed.h"
#include "server/api/privacy.h"
#include "server/api/task.h"

namespace octavo::server::api {
namespace {

constexpr std::size_t kMaxStops = 256;
constexpr std::size_t kMaxStopBytes = 1024;

void read_sampling(Body& body, Sampling& sampling) {
  for (const auto& [key, target] : {std::pair("temperature", &sampling.temperature),
                                    {"top_p", &sampling.top_p},
                                    {"min_p", &sampling.min_p},
                                    {"repeat_penalty", &sampling.repetition_penalty},
                                    {"repetition_penalty", &sampling.repetition_penalty},
                                    {"presence_penalty", &sampling.presence_penalty},
                                    {"frequency_penalty", &sampling.frequency_penalty}}) {
    if (const Field field = body[key]) *target = field.number();
  }
  if (const Field top_k = body["top_k"]) sampling.top_k = std::max(top_k.integer(-1), 0);
  // llama.cpp's clients send a window even with no penalty, and -1 stands for the whole context.
  for (const char* key : {"repeat_last_n", "repetition_penalty_range"}) {
    const Field window = body[key];
    if (window && window.json() != -1 && sampling.repetition_penalty.value_or(1) != 1)
      window.refuse("is not supported, since the penalty covers the whole context; leave it out");
  }
}

std::uint64_t read_seed(const Field& seed) {
  if (!seed) return base::fresh_seed();
  if (!seed.json().is_number_integer()) seed.refuse("must be a whole number of at most 64 bits");
  const bool is_minus_one = !seed.json().is_number_unsigned() && seed.json() == -1;
  return is_minus_one ? base::fresh_seed() : seed.json().get<std::uint64_t>();
}

void read_bias(const Field& field, const Model& model, std::map<Token, float>& bias) {
  if (!field) return;
  for (const auto& item : field.object().items()) {
    const std::string& key = item.key();
    Token token = -1;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), token);
    if (end != key.data() + key.size() || token < 0 || token >= model.engine.vocabulary_size())
      field.refuse(
          fmt::format("must have token ids from 0 to {} as its keys", model.engine.vocabulary_size() - 1));
    bias[token] = Field(&item.value(), "logit_bias." + key).number();
  }
}

}  // namespace

Task read_task(Body& body, const Model& model) {
  Task task;
  body["model"].string_or("");  // Only its type is checked: any name means the loaded model.
  body.accept_unused({"store", "service_tier", "speed", "cache_control"});
  task.seed = read_seed(body["seed"]);
  read_sampling(body, task.options.sampling);
  read_bias(body["logit_bias"], model, task.options.logit_bias);
  task.options.ignore_end_tokens = body["ignore_eos"].boolean_or(false);
  Privacy privacy = read_privacy(body);
  task.options.caller = std::move(privacy.caller);
  task.options.cache_salt = std::move(privacy.salt);
  task.options.retention = privacy.retention;
  task.streams = body["stream"].boolean_or(false);
  return task;
}

void read_max_tokens(const Field& field, Task& task, int least) {
  if (!field || field.json() == -1) return;  // llama.cpp's clients send -1 for no limit.
  const bool exceeds_int =
      field.json().is_number_integer() && field.json().get<double>() > std::numeric_limits<int>::max();
  if (exceeds_int) return;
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
