#include "c/answer.h"
#include "c/request_reader.h"

using namespace octavo;
using namespace octavo::c;

namespace {

std::vector<std::string> texts_of(const char* const* texts, std::size_t count, const char* name) {
  std::vector<std::string> all;
  for (const char* text : required_array(texts, count, name)) all.push_back(required_text(text, name));
  return all;
}

// In C++ such a call gives an empty result.
void fail_if_cancelled(const std::stop_token& cancel) {
  if (cancel.stop_requested()) fail(ErrorKind::cancelled, "the call was cancelled");
}

void mark_cut(const std::vector<int>& indices, std::size_t count, std::uint8_t* was_cut) {
  if (was_cut == nullptr) return;
  std::fill_n(was_cut, count, 0);
  for (const int index : indices) was_cut[index] = 1;
}

}  // namespace

octavo_error* octavo_engine_open(const char* model, const octavo_load_options* options,
                                 octavo_engine** engine) {
  return returning(engine, "engine", [&] {
    return new octavo_engine{Engine(required_text(model, "model"), to_load_options(options))};
  });
}

octavo_error* octavo_engine_open_memory(const void* gguf, size_t size, void (*release)(void*),
                                        const octavo_load_options* options, octavo_engine** engine) {
  return guarded([&] {
    const std::shared_ptr<const void> owner(
        const_cast<void*>(gguf), release != nullptr ? release : +[](void*) {});
    octavo_engine*& result = required(engine, "engine");
    const ModelBytes model{required_array(static_cast<const std::byte*>(gguf), size, "gguf"), owner};
    result = new octavo_engine{Engine::from_memory(model, to_load_options(options))};
  });
}

void octavo_engine_free(octavo_engine* engine) { delete engine; }

octavo_error* octavo_engine_info(const octavo_engine* engine, char** json) {
  return returning(json, "json",
                   [&] { return copy_for_caller<char>(required(engine, "engine").engine.info()); });
}

int32_t octavo_engine_context(const octavo_engine* engine) {
  return engine == nullptr ? 0 : engine->engine.context();
}

octavo_error* octavo_engine_tokenizer(const octavo_engine* engine, octavo_tokenizer** tokenizer) {
  return returning(tokenizer, "tokenizer",
                   [&] { return new octavo_tokenizer{required(engine, "engine").engine.tokenizer()}; });
}

octavo_error* octavo_engine_warm_up(octavo_engine* engine, const octavo_request* request) {
  return guarded([&] {
    RequestReader reader(request);
    WarmUpOptions options{.on_progress = reader.take_on_progress("compile"), .cancel = reader.cancel()};
    reader.read("tokens", options.tokens);
    reader.refuse_unread();
    required(engine, "engine").engine.warm_up(options);
  });
}

octavo_error* octavo_engine_trim(octavo_engine* engine) {
  return guarded([&] { required(engine, "engine").engine.trim(); });
}

octavo_error* octavo_engine_generate(octavo_engine* engine, const int32_t* prompt, size_t count,
                                     const octavo_request* request, octavo_answer** answer) {
  return returning(answer, "answer", [&] {
    const GenerateOptions options = RequestReader(request).generate_options(RequestReader::Events::text);
    return answer_of(
        required(engine, "engine").engine.generate(required_array(prompt, count, "prompt"), options));
  });
}

octavo_error* octavo_engine_generate_batch(octavo_engine* engine, const int32_t* const* prompts,
                                           const size_t* counts, size_t prompt_count,
                                           const octavo_request* request, octavo_answer** answers) {
  return returning(answers, "answers", [&] {
    std::vector<std::vector<Token>> all;
    for (const Token* prompt : required_array(prompts, prompt_count, "prompts")) {
      const std::size_t count = required_array(counts, prompt_count, "counts")[all.size()];
      const std::span<const Token> tokens = required_array(prompt, count, "prompts");
      all.emplace_back(tokens.begin(), tokens.end());
    }
    const GenerateOptions options = RequestReader(request).generate_options(RequestReader::Events::none);
    return answers_of(required(engine, "engine").engine.generate_batch(all, options));
  });
}

octavo_error* octavo_engine_beam_search(octavo_engine* engine, const int32_t* prompt, size_t count,
                                        const octavo_request* request, octavo_answer** answers) {
  return returning(answers, "answers", [&] {
    RequestReader reader(request);
    BeamOptions beams;
    reader.read("beams", beams.beams);
    reader.read("length_penalty", beams.length_penalty);
    reader.read("early_stopping", beams.stopping);
    const GenerateOptions options = reader.generate_options(RequestReader::Events::none);
    return answers_of(required(engine, "engine")
                          .engine.beam_search(required_array(prompt, count, "prompt"), beams, options));
  });
}

octavo_error* octavo_engine_embed(octavo_engine* engine, const char* const* texts, size_t count,
                                  const octavo_request* request, float** vectors, size_t* dimensions,
                                  uint8_t* was_cut) {
  return returning(vectors, "vectors", [&] {
    std::size_t& width = required(dimensions, "dimensions");
    RequestReader reader(request);
    EmbedOptions options{.cancel = reader.cancel()};
    reader.read("dimensions", options.dimensions);
    reader.read("prompt_name", options.prompt_name);
    reader.read("truncate", options.truncate);
    reader.refuse_unread();
    const Embeddings result =
        required(engine, "engine").engine.embed_texts(texts_of(texts, count, "texts"), options);
    fail_if_cancelled(options.cancel);
    std::vector<float> all;
    for (const std::vector<float>& one : result.vectors) all.insert(all.end(), one.begin(), one.end());
    float* copy = copy_for_caller<float>(all);
    width = count == 0 ? 0 : all.size() / count;
    mark_cut(result.truncated, count, was_cut);
    return copy;
  });
}

octavo_error* octavo_engine_rerank(octavo_engine* engine, const char* query, const char* const* documents,
                                   size_t count, const octavo_request* request, float* scores,
                                   uint8_t* was_cut) {
  return guarded([&] {
    required_array(scores, count, "scores");
    RequestReader reader(request);
    RerankOptions options{.cancel = reader.cancel()};
    reader.read("instruction", options.instruction);
    reader.read("truncate", options.truncate);
    reader.refuse_unread();
    const Ranking ranking =
        required(engine, "engine")
            .engine.rerank(required_text(query, "query"), texts_of(documents, count, "documents"), options);
    fail_if_cancelled(options.cancel);
    std::ranges::copy(ranking.scores, scores);
    mark_cut(ranking.truncated, count, was_cut);
  });
}
