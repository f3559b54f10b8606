// The command check-device.

#include <algorithm>

#include "base/fail.h"
#include "base/math.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/speed.h"
#include "formats/json.h"

namespace octavo::cli {
namespace {

using formats::OrderedJson;
using Logits = std::vector<float>;

constexpr int kPromptTokens = 300;  // More than two default chunks, and a part of a third.
constexpr int kDecodedTokens = 16;
// Limits on a check's mean KL divergence, in nats. They leave room for the device's quantised weights.
constexpr double kDivergenceLimit = 0.05, kFourBitDivergenceLimit = 1;

struct Check {
  const char* name;
  std::vector<Logits> logits;
};

// Prefills, decodes and edits `text`, whose last kDecodedTokens follow the prompt.
std::vector<Check> run_checks(Engine& engine, std::span<const Token> text) {
  Check prefill{"prefill"}, decoding{"decoding"}, edited{"fork and rewind"};
  const auto append = [](Sequence& sequence, std::span<const Token> tokens, Check& check) {
    sequence.append(tokens);
    const std::span<const float> logits = sequence.logits();
    check.logits.emplace_back(logits.begin(), logits.end());
  };
  const std::span prompt = text.first(text.size() - kDecodedTokens);
  for (std::size_t size = prompt.size() / 2; size > 1; size /= 2) {
    Sequence shorter = engine.sequence();
    append(shorter, prompt.last(size), prefill);
  }
  Sequence sequence = engine.sequence();
  append(sequence, prompt, prefill);
  for (const Token& token : text.last(kDecodedTokens)) append(sequence, {&token, 1}, decoding);
  Sequence fork = sequence.fork();
  fork.rewind(static_cast<int>(prompt.size() / 2));
  for (const Token& token : text.last(kDecodedTokens)) append(fork, {&token, 1}, edited);
  return {prefill, decoding, edited};
}

double log_sum_exp(const Logits& logits) {
  const double largest = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += base::math::exp(logit - largest);
  return largest + base::math::log(sum);
}

double kl_divergence(const Logits& expected, const Logits& actual) {
  const double expected_total = log_sum_exp(expected), actual_total = log_sum_exp(actual);
  double sum = 0;
  for (std::size_t token = 0; token < expected.size(); ++token) {
    const double logprob = expected[token] - expected_total;
    sum += base::math::exp(logprob) * (logprob - (actual[token] - actual_total));
  }
  return sum;
}

OrderedJson compare(const Check& expected, const Check& actual, double limit) {
  const auto top_token = [](const Logits& logits) {
    return std::ranges::max_element(logits) - logits.begin();
  };
  const std::size_t rows = expected.logits.size();
  double divergence = 0;
  int same_top = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    divergence += kl_divergence(expected.logits[row], actual.logits[row]) / static_cast<double>(rows);
    same_top += top_token(expected.logits[row]) == top_token(actual.logits[row]) ? 1 : 0;
  }
  return {{"name", expected.name}, {"passed", divergence <= limit}, {"kl_divergence", divergence},
          {"limit", limit},        {"same_top_tokens", same_top},   {"rows", rows}};
}

struct Reference {
  std::vector<Token> text;
  std::vector<Check> checks;
};

// The CPU backend writes the text, so that it is one that the model finds natural.
Reference run_reference(Arguments arguments, int context, int max_prompt) {
  arguments.options = {
      {"weights", "native"}, {"kv", "f32"}, {"weight_cache", "none"}, {"context", std::to_string(context)}};
  Engine engine = load_engine(arguments);
  std::vector<Token> text = engine.tokenizer().encode_prompt("The history of the printing press");
  const int size = std::min({kPromptTokens, max_prompt, context / 2}) + kDecodedTokens;
  const GenerateOptions options{.sampling = {.temperature = 1, .seed = 0},
                                .max_tokens = std::max(size - static_cast<int>(text.size()), 1),
                                .ignore_end_tokens = true};
  std::ranges::copy(engine.generate(text, options).tokens, std::back_inserter(text));
  text.resize(size);  // With a small limit on prompts, the opening alone may be longer.
  return {text, run_checks(engine, text)};
}

std::string as_text(const OrderedJson& report) {
  const OrderedJson& info = report["info"];
  const auto text = [](const OrderedJson& value) { return value.get<std::string>(); };
  std::string lines =
      fmt::format("octavo {}, OpenVINO {}\nmodel: {} ({}), weights {}, loaded in {:.1f} s\n", OCTAVO_VERSION,
                  text(info["backend"]["openvino"]), text(report["model"]), text(info["model"]["family"]),
                  text(info["backend"]["weights"]), report["load_seconds"].get<double>());
  for (const char* stage : {"prefill", "generate"}) {
    lines += fmt::format("{}: {} ({}), {}\n", stage, text(info[stage]["device"]),
                         text(info[stage]["device_name"]), info[stage]["properties"].dump());
  }
  for (const OrderedJson& check : report["checks"]) {
    lines += fmt::format("{:16} {}: KL divergence {:.5f} (limit {}), the same top token in {} of {}\n",
                         text(check["name"]), check["passed"] == true ? "passed" : "FAILED",
                         check["kl_divergence"].get<double>(), check["limit"].dump(),
                         check["same_top_tokens"].dump(), check["rows"].dump());
  }
  if (report.contains("error")) return lines + fmt::format("FAILED: {}\n", text(report["error"]));
  return lines + fmt::format("speed: prefill {:.1f} tokens/s, decoding {:.1f} tokens/s\n",
                             report["prefill_tokens_per_second"].get<double>(),
                             report["decode_tokens_per_second"].get<double>());
}

}  // namespace

void check_device(const Arguments& arguments) {
  Arguments on_device = arguments;
  if (on_device.options.values.emplace("backend", "openvino").first->second != "openvino")
    fail(ErrorKind::invalid_argument, "check-device checks a device of backend openvino; leave backend out");
  const Clock::time_point start = Clock::now();
  Engine engine = load_engine(on_device);
  OrderedJson report{{"passed", false},
                     {"version", OCTAVO_VERSION},
                     {"model", base::printable(arguments.model)},
                     {"load_seconds", milliseconds_since(start) / 1000},
                     {"checks", OrderedJson::array()}};
  const OrderedJson info = formats::parse_ordered_json(engine.info(), "info");
  const int max_prompt = info["cache"]["max_prompt_len"];
  if (std::min(max_prompt, engine.context() / 2) < 2 * kDecodedTokens) {
    fail(ErrorKind::invalid_argument,
         "the check needs prompts of {} tokens in a context of {}; raise those limits", 2 * kDecodedTokens,
         4 * kDecodedTokens);
  }
  const bool has_four_bits = info["backend"]["weights"].get<std::string>().find("q4") != std::string::npos;

  note("running the CPU backend in float32, as the reference");
  const Reference reference = run_reference(arguments, engine.context(), max_prompt);
  note("running the device");
  try {
    const std::vector<Check> checks = run_checks(engine, reference.text);
    for (std::size_t i = 0; i < checks.size(); ++i) {
      report["checks"].push_back(compare(reference.checks[i], checks[i],
                                         has_four_bits ? kFourBitDivergenceLimit : kDivergenceLimit));
    }
    Arguments::Bench sizes;
    sizes.prompt_tokens = std::min({sizes.prompt_tokens, max_prompt, engine.context() / 2});
    sizes.generated_tokens = std::min(sizes.generated_tokens, engine.context()) / 4;
    const Speed speed = measure_speed(engine, sizes);
    report["prefill_tokens_per_second"] = speed.prefill;
    report["decode_tokens_per_second"] = speed.decode;
    report["passed"] = std::ranges::all_of(report["checks"],
                                           [](const OrderedJson& check) { return check["passed"] == true; });
  } catch (const Error& error) {
    report["error"] = base::printable(error.what(), std::string::npos);  // The report is wanted all the more.
  }
  report["info"] = formats::parse_ordered_json(engine.info(), "info");
  print(arguments.json ? report.dump(2) + "\n" : as_text(report));
  if (report["passed"] != true)
    fail(ErrorKind::internal,
         "the device failed the check; use backend cpu, and put this report into a bug report");
}

}  // namespace octavo::cli
