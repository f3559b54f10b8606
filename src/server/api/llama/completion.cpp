// llama-server's /completion, /infill and /props.

#include "base/text_file.h"
#include "options/sampling.h"
#include "server/api/chat_request.h"
#include "server/api/logprobs.h"
#include "server/api/timings.h"

namespace octavo::server::api {
namespace {

// The sampling parameters in effect, under llama-server's names.
Json generation_settings(const GenerateOptions& options, const Model& model) {
  Json json{{"n_predict", options.max_tokens.value_or(-1)},
            {"stop", options.stop},
            {"ignore_eos", options.ignore_end_tokens},
            {"n_probs", options.top_logprobs},
            {"grammar", options.grammar},
            {"logit_bias", Json::array()}};
  for (const auto& [token, bias] : options.logit_bias)
    json["logit_bias"].push_back({{"token", token}, {"bias", bias}});
  options::for_each_sampling_option([&](const auto& option) {
    const std::string key(option.key);
    const auto& given = options.sampling.*option.field;
    json[key == "repetition_penalty" ? "repeat_penalty" : key] =
        given ? Json(*given) : model.info["sampling"].value(key, Json(-1));
  });
  return json;
}

class LlamaWriter final : public Writer {
 public:
  LlamaWriter(Body& body, const Model& model, const Task& task)
      : model_(model),
        model_name_(task.model_name),
        prompts_(task.prompts),
        samples_(task.samples),
        has_probabilities_(task.options.top_logprobs > 0),
        returns_tokens_(body["return_tokens"].boolean_or(false)),
        settings_(generation_settings(task.options, model)) {
    settings_["seed"] = task.seed;
    for (const Field& path : body["response_fields"].items()) fields_.push_back(path.string());
  }

  Json whole(std::span<const Choice> choices, const Usage& usage) override {
    Json list = Json::array();
    for (const Choice& choice : choices) {
      Json json = piece(static_cast<int>(list.size()), choice.parts, choice.tokens);
      json["tokens"] = returns_tokens_ ? choice.token_ids : std::vector<Token>();
      list.push_back(finished(std::move(json), choice, usage));
    }
    return list.size() == 1 ? list.front() : list;
  }

  Json empty_event() const override { return piece(0, {}, {}); }

  void update(Call& call, int choice, std::span<const reply::Part> parts,
              std::span<const ScoredToken> tokens) override {
    if (!parts.empty() || !tokens.empty()) call.add_event(piece(choice, parts, tokens));
  }

  void end(Call& call, std::span<const Choice> choices) override {
    for (int index = 0; index < std::ssize(choices); ++index)
      call.add_event(finished(piece(index, {}, {}), choices[index], call.usage));
  }

 private:
  Json piece(int index, std::span<const reply::Part> parts, std::span<const ScoredToken> tokens) const {
    Json json{{"index", index},
              {"content", joined(parts, reply::Part::Kind::text)},
              {"tokens", Json::array()},
              {"stop", false}};
    for (const ScoredToken& scored : tokens) json["tokens"].push_back(scored.token);
    if (has_probabilities_ && !tokens.empty())
      json["completion_probabilities"] = logprobs_json(tokens, model_.tokenizer, /*has_ids=*/true);
    return json;
  }

  Json finished(Json json, const Choice& choice, const Usage& usage) const {
    const std::vector<Token>& prompt = prompts_[json["index"].get<int>() / samples_];
    json.update(
        {{"stop", true},
         {"model", model_name_},
         {"tokens_predicted", choice.token_ids.size()},
         {"tokens_evaluated", prompt.size()},
         {"tokens_cached", usage.cached_tokens},
         {"generation_settings", settings_},
         {"prompt", model_.tokenizer.decode(prompt)},
         {"has_new_line", joined(choice.parts, reply::Part::Kind::text).find('\n') != std::string::npos},
         {"truncated", choice.fills_context},
         {"stop_type", choice.is_cut_off            ? "limit"
                       : choice.stop_string.empty() ? "eos"
                                                    : "word"},
         {"stopping_word", choice.stop_string},
         {"timings", timings_json(usage)}});
    if (fields_.empty()) return json;
    Json chosen = Json::object();
    for (const std::string& path : fields_) {
      const std::size_t slash = path.find('/');
      const auto outer = json.find(path.substr(0, slash));
      if (outer == json.end()) continue;
      if (slash == path.npos) chosen[path] = *outer;
      if (slash != path.npos && outer->contains(path.substr(slash + 1)))
        chosen[path] = (*outer)[path.substr(slash + 1)];
    }
    return chosen;
  }

  const Model& model_;
  std::string model_name_;
  std::vector<std::vector<Token>> prompts_;
  int samples_;
  bool has_probabilities_, returns_tokens_;
  Json settings_;
  std::vector<std::string> fields_;
};

Task read_llama_task(Body& body, const Model& model) {
  Task task = read_text_task(body, model);
  if (const Field count = body["n_probs"])
    task.options.top_logprobs = count.integer(0, GenerateOptions::kMaxTopLogprobs);
  task.has_logprobs = task.streams || task.options.top_logprobs > 0;  // A stream gives each token's id.
  if (task.options.top_logprobs > 0)
    body.forbid({"post_sampling_probs"}, "the probabilities are the model's own, before any sampling option");
  return task;
}

Work make_llama_work(Task task, Body& body, const Model& model) {
  auto writer = std::make_shared<LlamaWriter>(body, model, task);
  return make_work(std::move(task), std::move(writer), body, model);
}

}  // namespace

Work llama_completion(Body& body, const Model& model) {
  Task task = read_llama_task(body, model);
  task.prompts = model.read_prompts(body["prompt"]);
  return make_llama_work(std::move(task), body, model);
}

Work llama_infill(Body& body, const Model& model) {
  Task task = read_llama_task(body, model);
  // Editors always send these, and get a usable completion without them.
  for (const char* key : {"samplers", "n_indent", "t_max_prompt_ms", "t_max_predict_ms"}) {
    if (!body[key].is_blank()) body.note_ignored(key);
  }
  Gap gap{body["input_prefix"].string() + body["prompt"].string_or(""), body["input_suffix"].string()};
  for (const Field& file : body["input_extra"].items())
    gap.files.push_back({file.required()["filename"].string_or("file"), file["text"].string()});
  task.prompts.push_back(model.infill_prompt(gap, task.options));
  return make_llama_work(std::move(task), body, model);
}

Work llama_props(Body& /*body*/, const Model& model) {
  return immediate_response(
      {{"default_generation_settings",
        {{"n_ctx", model.engine.context()}, {"params", generation_settings(model.settings.defaults, model)}}},
       {"total_slots", model.settings.parallel},
       {"model_alias", model.name},
       {"model_path",
        base::printable(model.listing->summary.path.filename().string())},  // Its folders are private.
       {"chat_template", model.tokenizer.chat_template()},
       {"modalities", {{"vision", model.listing->summary.sees}, {"audio", false}}},
       {"is_sleeping", false}});
}

}  // namespace octavo::server::api
