// Ollama's /api/tags, /api/ps, /api/show, /api/version and /api/pull.

#include <fmt/core.h>

#include "base/sha256.h"
#include "base/text_file.h"
#include "server/api/endpoints.h"
#include "server/api/ollama/replies.h"

namespace octavo::server::api {
namespace {

using std::chrono::system_clock;

// Clients turn features on by the version, so this is the release of Ollama whose API the server follows.
constexpr const char* kOllamaVersion = "0.24.0";
constexpr std::chrono::hours kForEver(24 * 365 * 100);  // `ollama ps` shows so late an expiry as "Forever".
constexpr double kPullProgressMs = 100;

Json ollama_details(const ModelSummary& summary) {
  const auto count = static_cast<double>(summary.parameters);
  return {{"parent_model", ""},
          {"format", is_directory(summary.path) ? "safetensors" : "gguf"},
          {"family", summary.family},
          {"families", Json::array({summary.family})},
          {"parameter_size",
           count >= 1e9 ? fmt::format("{:.1f}B", count / 1e9) : fmt::format("{:.2f}M", count / 1e6)},
          {"quantization_level", summary.quantisation}};
}

Json ollama_entry(const Listing& listing, std::uint64_t bytes) {
  return {{"name", listing.name},
          {"model", listing.name},
          {"size", bytes},
          {"digest", listing.summary.digest},
          {"details", ollama_details(listing.summary)}};
}

std::string modified_at(const Listing& listing) {
  return rfc3339(system_clock::from_time_t(listing.summary.modified));
}

std::vector<std::string> capabilities(const ModelSummary& summary, const Tokenizer& tokenizer,
                                      const Settings& settings) {
  const reply::TemplateTraits traits = chat::Format(tokenizer, settings.tool_format).traits;
  std::vector<std::string> names;
  if (summary.generates) names.emplace_back("completion");
  if (summary.generates && traits.shows_tools && traits.format.calls) names.emplace_back("tools");
  if (summary.generates && traits.thinks) names.emplace_back("thinking");
  if (summary.generates && InfillFormat::find(tokenizer, summary.vocabulary_size))
    names.emplace_back("insert");
  if (summary.sees) names.emplace_back("vision");
  if (summary.embeds) names.emplace_back("embedding");
  return names;
}

// A line for each value of each parameter.
std::string parameter_lines(const ModelSummary& summary,
                            fmt::format_string<const std::string&, std::string> layout) {
  std::string lines;
  const Json presets = formats::parse_ordered_json(summary.presets, "the parameters");
  for (const auto& item : presets.items()) {
    for (const Json& value : item.value()) lines += fmt::format(layout, item.key(), value.dump());
  }
  return lines;
}

void pull_with_progress(Catalog& catalog, const std::string& name, bool streams, Call& call) {
  base::Clock::time_point reported;
  catalog.pull(name, [&](const DownloadProgress& progress) {
    if (call.abandoned().stop_requested()) throw Refusal(kClientDisconnected, "the download was cancelled");
    const bool is_due =
        progress.done_bytes == progress.total_bytes || base::milliseconds_since(reported) > kPullProgressMs;
    if (!streams || !is_due) return;
    reported = base::Clock::now();
    // Clients keep a progress bar for each digest.
    call.add_event({{"status", "pulling " + base::printable(progress.file)},
                    {"digest", "sha256:" + base::to_hex(base::Sha256().add(progress.file).digest())},
                    {"total", progress.total_bytes},
                    {"completed", progress.done_bytes}});
    call.send_events();
  });
}

}  // namespace

Work ollama_version(Body& /*body*/, const Models& /*models*/) {
  return immediate_response({{"version", kOllamaVersion}});
}

Work ollama_tags(Body& /*body*/, const Models& models) {
  Json list = Json::array();
  for (const ListingPtr& listing : models.catalog.all())
    list.emplace_back(ollama_entry(*listing, listing->summary.file_bytes))["modified_at"] =
        modified_at(*listing);
  return immediate_response({{"models", list}});
}

Work ollama_ps(Body& /*body*/, const Models& models) {
  Json list = Json::array();
  for (const Library::Status& status : models.library.loaded()) {
    const auto left = std::chrono::duration_cast<system_clock::duration>(status.time_left.value_or(kForEver));
    list.emplace_back(ollama_entry(*status.listing, status.bytes))
        .update({{"expires_at", rfc3339(system_clock::now() + left)},
                 {"size_vram", 0},
                 {"context_length", status.context}});
  }
  return immediate_response({{"models", list}});
}

Work ollama_show(Body& body, const Models& models) {
  body.accept_unused({"verbose", "system", "template", "options"});
  const ListingPtr listing =
      models.catalog.require(body[body["model"].is_blank() ? "name" : "model"].string_or(""));
  body.accept_unused({"name"});
  const ModelSummary& summary = listing->summary;
  const Tokenizer tokenizer(listing->source, listing->options);
  std::string modelfile =
      fmt::format("FROM {}\n{}", listing->name, parameter_lines(summary, "PARAMETER {} {}\n"));
  if (!summary.system.empty()) modelfile += fmt::format("SYSTEM \"\"\"{}\"\"\"\n", summary.system);
  Json json{{"modelfile", modelfile},
            {"parameters", parameter_lines(summary, "{:<30} {}\n")},
            {"template", tokenizer.chat_template()},
            {"system", summary.system},
            {"license", summary.license},
            {"details", ollama_details(summary)},
            {"model_info",
             {{"general.architecture", summary.family},
              {"general.basename", listing->name},
              {"general.parameter_count", summary.parameters},
              {summary.family + ".context_length", summary.context},
              {summary.family + ".embedding_length", summary.hidden_size},
              {summary.family + ".vocab_size", summary.vocabulary_size}}},
            {"capabilities", capabilities(summary, tokenizer, models.settings)},
            {"modified_at", modified_at(*listing)}};
  for (const char* key : {"parameters", "system", "license"}) {
    if (json[key] == Json("")) json.erase(key);
  }
  return immediate_response(std::move(json));
}

Work ollama_pull(Body& body, const Models& models) {
  const std::string name = body[body["model"].is_blank() && body["name"] ? "name" : "model"].string();
  body.accept_unused({"name", "insecure", "username", "password"});
  const bool streams = body["stream"].boolean_or(true);
  const bool is_offered = models.catalog.find(name) != nullptr;
  if (!is_offered && !models.settings.allow_pull)
    throw Refusal(403, "the server downloads nothing; start it with --allow-pull, or use octavo pull",
                  "model");
  if (!is_offered && !models.catalog.may_pull(name)) {
    body["model"].refuse(
        "is no hub name; write hf.co/org/repo:QUANT, or get it with Ollama itself and start the server with "
        "--all-models");
  }
  Work work{.queue = Work::Queue::loaders};
  if (streams) work.stream = {.keep_alive = {{"status", "pulling manifest"}}, .is_json_lines = true};
  work.run = [&catalog = models.catalog, name, streams, is_offered](Call& call) {
    if (!is_offered) pull_with_progress(catalog, name, streams, call);
    const Json success{{"status", "success"}};
    if (!streams) return call.respond(success);
    call.add_event(success);
    call.end_stream();
  };
  return work;
}

}  // namespace octavo::server::api
