// Uses every name in the release's public headers, and prints a line "label: values" for each result.
// It stands for users' programs, so a change to Octavo must never require a change here.
//
// Usage: program MODEL, in a scratch folder, with a hub that has org/tiny.

#include <octavo/chat.h>
#include <octavo/engine.h>
#include <octavo/error.h>
#include <octavo/generation.h>
#include <octavo/hub.h>
#include <octavo/options.h>
#include <octavo/sequence.h>
#include <octavo/token.h>
#include <octavo/tokenizer.h>

#include <fstream>
#include <iostream>
#include <thread>

namespace {

using Tokens = std::vector<octavo::Token>;

template <class... Values>
void show(const char* label, const Values&... values) {
  std::cout << label << ':';
  ((std::cout << ' ' << std::hexfloat << values), ...);
  std::cout << '\n';
}

// The size and the FNV-1a hash of a string's or a vector's bytes.
template <class Range>
std::string digest(const Range& range) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const std::byte byte : std::as_bytes(std::span(range)))
    hash = (hash ^ std::to_integer<std::uint64_t>(byte)) * 0x100000001b3;
  return std::to_string(range.size()) + "#" + std::to_string(hash);
}

void show_answer(const char* label, const octavo::Generation& answer) {
  show(label, digest(answer.text), digest(answer.tokens), digest(answer.logprobs),
       static_cast<int>(answer.finish_reason), answer.prompt_tokens, answer.cached_tokens, answer.density,
       answer.alternatives.size(), answer.stop_string, answer.prefill_ms >= 0 && answer.decode_ms >= 0);
}

void use_tokenizer(const std::string& model) {
  std::ofstream("all.jinja") << "{{ messages | tojson }}{{ tools | tojson }}{{ mood }}"
                                "{% if add_generation_prompt %}<|im_start|>{% endif %}";
  const octavo::Tokenizer plain(model);
  const Tokens tokens = plain.encode("hello <|im_end|>");
  show("tokenizer", digest(tokens), digest(plain.encode_prompt("hello")), plain.decode(tokens),
       plain.bytes(tokens[0]), plain.has_chat_template());
  const octavo::Chat unfinished{.messages = {{"user", "Hi"}, {"assistant", "It is"}},
                                .add_generation_prompt = false,
                                .continue_final_message = true};
  show("continued chat", digest(plain.render_chat(unfinished)));

  const octavo::ToolCall call{.id = "1", .name = "clock", .arguments = R"({"zone": 1})"};
  const octavo::Chat chat{
      .messages = {{.role = "assistant", .content = "Wait.", .reasoning = "Hm.", .tool_calls = {call}},
                   {.role = "tool", .content = "<|im_end|>", .tool_call_id = "1", .name = "clock"}},
      .tools = {R"({"type": "function", "function": {"name": "clock"}})"},
      .template_variables = R"({"mood": "calm"})"};
  const octavo::Tokenizer templated(model, {{"chat_template_file", "all.jinja"}});
  show("chat", templated.render_chat(chat), digest(templated.encode_chat(chat)));
}

void use_generation(octavo::Engine& engine) {
  const auto prompt = engine.tokenizer().encode_chat({.messages = {{"user", "Why is the sky blue?"}}});
  std::string streamed;
  const octavo::Generation answer = engine.generate(
      prompt, {.sampling = {.seed = 0}, .max_tokens = 12, .on_piece = [&](const octavo::Piece& piece) {
                 streamed += piece.text;
               }});
  show_answer("generate", answer);
  show("streamed", digest(streamed));
  const octavo::DraftCounts& draft = answer.draft;
  show("draft", draft.proposed, draft.accepted, draft.target_passes);

  int prefilled = 0;
  std::vector<std::vector<float>> pieces(2);
  const std::stop_source never_stopped;
  const octavo::GenerateOptions everything{
      .sampling = octavo::Sampling{.temperature = 0.9F,
                                   .top_k = 30,
                                   .top_p = 0.9F,
                                   .min_p = 0.01F,
                                   .repetition_penalty = 1.1F,
                                   .presence_penalty = 0.2F,
                                   .frequency_penalty = 0.1F,
                                   .seed = 7},
      .max_tokens = 8,
      .stop = {"never"},
      .ignore_end_tokens = true,
      .on_prefill = [&](int done, int total) { prefilled = done == total ? total : prefilled; },
      .on_piece =
          [&](const octavo::Piece& piece) {
            const octavo::Alternative& best = piece.alternatives[0];
            std::vector<float>& own = pieces[piece.sample];
            own.insert(own.end(), {static_cast<float>(piece.token), piece.logprob,
                                   static_cast<float>(best.token), best.logprob, piece.is_end ? 1.F : 0.F});
          },
      .cancel = never_stopped.get_token(),
      .dense = true,
      .logit_bias = {{40, 2.5F}},
      .top_logprobs = octavo::GenerateOptions::kMaxTopLogprobs,
      .cache_salt = "salt"};
  const std::vector<octavo::Generation> answers = engine.generate_many(prompt, 2, everything);
  show_answer("first of many", answers[0]);
  show("second of many", digest(answers[1].tokens), digest(answers[1].alternatives));
  show("callbacks", prefilled, digest(pieces[0]), digest(pieces[1]));

  const octavo::Token letter = engine.tokenizer().encode("x")[0];
  const auto stopped =
      engine.generate(prompt, {.sampling = {.seed = 0}, .stop = {"xx"}, .logit_bias = {{letter, 100}}});
  show_answer("stop string", stopped);
  show("schema",
       engine.generate(prompt, {.sampling = {.seed = 0}, .json_schema = R"({"enum": ["yes", "no"]})"}).text);
  const char* tag = R"({"type": "structural_tag", "format": {"type": "const_string", "value": "fixed"}})";
  show("structural tag", engine.generate(prompt, {.structural_tag = tag}).text);

  std::stop_source stop;
  stop.request_stop();
  const auto cancelled = engine.generate(prompt, {.cancel = stop.get_token()});
  show("finish reasons", stopped.finish_reason == octavo::FinishReason::stop,
       answers[0].finish_reason == octavo::FinishReason::length,
       cancelled.finish_reason == octavo::FinishReason::cancelled);

  std::string from_thread;
  std::jthread([&] {
    from_thread = engine.generate(prompt, {.sampling = {.seed = 0}, .max_tokens = 12}).text;
  }).join();
  show("another thread", from_thread == answer.text);

  show("score", digest(engine.score(prompt)), digest(engine.score(prompt, 5)));
  const std::vector<Tokens> texts{prompt, {5, 6}};
  const octavo::EmbedOptions shorter{
      .dimensions = 8, .cache_salt = "salt", .cancel = never_stopped.get_token()};
  show("embed", digest(engine.embed(texts)[0]), digest(engine.embed(texts, shorter)[1]));
}

void use_sequence(octavo::Engine& engine) {
  octavo::Sequence sequence = engine.sequence();
  const std::vector layers{0, 2};
  sequence.append(engine.tokenizer().encode_prompt("The colour of the"));
  show("append", digest(sequence.append(Tokens{7, 8, 9}, layers)));
  show("sequence", sequence.size(), digest(sequence.tokens()), digest(sequence.logits()));
  show("features", digest(sequence.features(layers)), digest(sequence.features(layers, 3)));
  const octavo::CacheUse use = engine.cache_use();
  show("cache use", use.capacity, use.filled >= use.in_use, use.in_use);

  octavo::Sequence fork = sequence.fork();
  show_answer("fork", fork.generate({.sampling = {.temperature = 0}, .max_tokens = 4}));
  fork.rewind(6);
  show("tree", digest(fork.append_tree(Tokens{10, 11, 12}, std::vector{-1, -1, 1})));
  fork.accept(std::vector{1, 2});
  show("accept", digest(fork.tokens()), digest(fork.logits()));
  fork.reorder(std::vector{1, 2}, std::vector{2, 1});
  fork.save("saved");
  sequence = std::move(fork);
  sequence.reset();
  show("reset", sequence.size());
  sequence.load("saved");
  show("load", digest(sequence.tokens()), digest(sequence.logits()));
}

template <class Call>
void show_error(const char* label, octavo::Error::Kind expected, const Call& call) {
  try {
    call();
    show(label, "no error");
  } catch (const octavo::Error& error) {
    const std::runtime_error& base = error;
    show(label, error.kind() == expected, *base.what() != '\0');
  }
}

void use_errors(const std::string& model, octavo::Engine& engine) {
  using Kind = octavo::Error::Kind;
  show_error("unknown option", Kind::invalid_argument, [&] { octavo::Engine(model, {{"wieghts", "q4"}}); });
  show_error("empty prompt", Kind::invalid_input, [&] { engine.generate({}); });
  show_error("long prompt", Kind::context_exceeded,
             [&] { engine.generate(Tokens(engine.context() + 1, 5)); });
  show_error("wrong file", Kind::bad_file, [&] { engine.sequence().load("all.jinja"); });
  show_error("missing file", Kind::io, [&] { engine.sequence().load("missing"); });
  for (const Kind kind : {Kind::network, Kind::out_of_memory, Kind::internal})
    if (octavo::Error(kind, "made by the user").kind() != kind) show("wrong kind");
}

void use_options(const std::string& model) {
  std::ofstream("options.json") << R"({"weights": "q4", "context": 300, "prefill": {"threads": 2}})";
  octavo::Options options = octavo::Options::from_file("options.json");
  show("from file", options.values.at("weights"), options.values.at("prefill.threads"));
  options.values["generate.threads"] = "1";
  int warnings = 0;
  options.on_warning = [&](const std::string& /*text*/) { ++warnings; };
  options.between_steps = [] { throw std::logic_error("the user's own"); };
  octavo::Engine engine(model, options);
  show("warnings for a context beyond the model's", warnings);
  try {
    engine.generate(Tokens{5, 6}, {.max_tokens = 4, .ignore_end_tokens = true});
  } catch (const std::logic_error& error) {
    show("between steps", error.what());
  }
}

void use_openvino(const std::string& model) {
  octavo::Engine engine(model, {{"backend", "openvino"}, {"cache_dir", "none"}, {"chunk", "16"}});
  show("openvino", engine.score(Tokens{5, 6, 7}).size());
  show_error("openvino's error", octavo::Error::Kind::invalid_argument, [&] {
    octavo::Engine(model, {{"backend", "openvino"}, {"cache_dir", "none"}, {"device", "NO_SUCH_DEVICE"}});
  });
}

void use_hub() {
  std::map<std::string, bool> is_whole;
  const octavo::DownloadCallback on_download = [&](const octavo::DownloadProgress& progress) {
    is_whole[progress.file] = progress.done_bytes == progress.total_bytes;
  };
  const std::filesystem::path folder = octavo::pull_model("org/tiny", on_download);
  show("pull", exists(folder / "config.json"), is_whole["model.safetensors"]);
  const octavo::CachedModel cached = octavo::list_models().at(0);
  show("list", cached.name, cached.bytes > 0, exists(cached.folder));
  show("remove", octavo::remove_model("org/tiny") == cached.bytes);

  is_whole.clear();
  octavo::Options options;
  options.on_download = on_download;
  show("by name", octavo::Engine("org/tiny", options).vocabulary_size());
  show("downloaded by name", is_whole["model.safetensors"]);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string model = argv[1];
  octavo::Engine loaded(
      model,
      {{"weights", "q8"}, {"pooling", "mean"}, {"cache_memory", "8M"}, {"draft", "none"}, {"kv", "f16"}});
  octavo::Engine engine = std::move(loaded);
  show("engine", engine.context(), engine.vocabulary_size(), engine.info().starts_with('{'));
  use_tokenizer(model);
  use_generation(engine);
  use_sequence(engine);
  use_errors(model, engine);
  use_options(model);
  use_openvino(model);
  use_hub();
}
