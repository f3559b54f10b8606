// c_probe CHAT_MODEL GGUF EMBEDDER RERANKER FOLDER makes every call of the C API, frees all that it gets, and
// prints the results as JSON.

#include <cstring>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "octavo/c.h"

namespace {

using Json = nlohmann::json;

void check(octavo_error* error) {
  if (error != nullptr) throw std::runtime_error(octavo_error_message(error));
}

Json take(octavo_answer* answers) {
  Json all;
  for (const octavo_answer* one = answers; one != nullptr; one = one->next) {
    all.push_back({{"text", std::string(one->text, one->text_size)},
                   {"thinking", one->thinking},
                   {"logprobs", std::vector(one->logprobs, one->logprobs + one->token_count)}});
  }
  octavo_answer_free(answers);
  return all;
}

std::string take(char* text) {
  std::string copy = text;
  octavo_free(text);
  return copy;
}

constexpr octavo_setting kBrief[] = {{"temperature", "0"}, {"max_tokens", "9"}, {}};
constexpr octavo_request kRequest{sizeof(octavo_request), kBrief};
constexpr std::int32_t kPrompt[] = {5, 6, 7};

octavo_engine* open(const std::string& model) {
  octavo_engine* engine = nullptr;
  check(octavo_engine_open(model.c_str(), nullptr, &engine));
  return engine;
}

Json use_chat(const std::string& model, const std::string& folder) {
  Json result;
  octavo_engine* engine = open(model);
  octavo_chat *chat = nullptr, *fork = nullptr;
  check(octavo_chat_new(engine, nullptr, &chat));
  octavo_engine_free(engine);
  check(octavo_chat_add_message(chat, "system", "S"));
  check(octavo_chat_add_tool(chat, R"({"type": "function", "function": {"name": "get_weather"}})"));
  octavo_request request = kRequest;
  request.user = &result["events"];
  request.on_event = [](void* events, const octavo_event* event) {
    static_cast<Json*>(events)->push_back(
        {event->kind, event->call != nullptr ? event->call->name : event->text});
  };
  octavo_answer* reply = nullptr;
  check(octavo_chat_send(chat, "Hi", &request, &reply));
  check(octavo_chat_add_tool_result(chat, reply->calls[reply->call_count - 1]->id, "snow"));
  result["reply"] = take(reply);
  check(octavo_chat_send(chat, nullptr, &kRequest, &reply));
  take(reply);

  const std::string file = folder + "/chat", kv = folder + "/kv";
  check(octavo_chat_save(chat, file.c_str(), kv.c_str()));
  check(octavo_chat_fork(chat, &fork));
  check(octavo_chat_rewind(fork, 0));
  result["turns"] = {octavo_chat_turns(chat), octavo_chat_turns(fork)};
  check(octavo_chat_load(fork, file.c_str(), kv.c_str()));
  for (std::size_t index = 0; index < octavo_chat_message_count(fork); ++index) {
    const char *role = nullptr, *content = nullptr;
    check(octavo_chat_message(fork, index, &role, &content));
    result["messages"].push_back(std::string(role) + ": " + content);
  }
  char* marker = nullptr;
  octavo_error* error = octavo_chat_add_picture(chat, "no picture", 10, &marker);
  result["picture refused"] = error != nullptr && marker == nullptr;
  octavo_error_free(error);
  octavo_chat_free(chat);
  octavo_chat_free(fork);
  return result;
}

Json use_tokenizer(octavo_tokenizer* tokenizer) {
  std::int32_t *tokens = nullptr, end = 0;
  std::size_t count = 0;
  char* text = nullptr;
  const char* name = nullptr;
  check(octavo_tokenizer_encode(tokenizer, "é<|im_end|>", OCTAVO_ENCODE_BARE, &tokens, &count));
  check(octavo_tokenizer_decode(tokenizer, tokens, count, 1, &text, nullptr));
  check(octavo_tokenizer_special_token(tokenizer, "eos", &end));
  check(octavo_tokenizer_token_name(tokenizer, end, &name));
  Json result{std::vector(tokens, tokens + count), take(text), name, octavo_tokenizer_size(tokenizer)};
  octavo_free(tokens);
  octavo_tokenizer_free(tokenizer);
  return result;
}

Json use_sequence(octavo_engine* engine, const std::string& file) {
  octavo_sequence *sequence = nullptr, *fork = nullptr;
  octavo_answer* answer = nullptr;
  const float* logits = nullptr;
  const std::int32_t* tokens = nullptr;
  std::size_t count = 0;
  check(octavo_sequence_new(engine, &sequence));
  check(octavo_sequence_append(sequence, kPrompt, 3));
  check(octavo_sequence_save(sequence, file.c_str()));
  check(octavo_sequence_fork(sequence, &fork));
  check(octavo_sequence_generate(fork, &kRequest, &answer));
  check(octavo_sequence_load(fork, file.c_str()));
  check(octavo_sequence_logits(fork, &logits, &count));
  Json result{{"answer", take(answer)}, {"logits", std::vector(logits, logits + count)}};
  check(octavo_sequence_rewind(sequence, 2));
  check(octavo_sequence_tokens(sequence, &tokens, &count));
  result["tokens"] = std::vector(tokens, tokens + count);
  octavo_sequence_free(sequence);
  octavo_sequence_free(fork);
  return result;
}

Json use_generator(octavo_engine* engine) {
  octavo_generator* generator = nullptr;
  octavo_answer* answer = nullptr;
  const char* text = nullptr;
  float* logits = nullptr;
  std::size_t count = 0;
  check(octavo_generator_new(engine, kPrompt, 3, &kRequest, &generator));
  check(octavo_generator_force(generator, 70, &text, nullptr));
  std::string all = text;
  check(octavo_generator_logits(generator, &logits, &count));
  logits[71] = 99;
  for (; octavo_generator_is_done(generator) == 0; all.append(text, count))
    check(octavo_generator_step(generator, 2, &text, &count));
  check(octavo_generator_finish(generator, &answer));
  octavo_generator_free(generator);
  return {all, take(answer)};
}

Json use_engine(const std::string& gguf, const std::string& folder) {
  Json result;
  std::ostringstream file;
  file << std::ifstream(gguf, std::ios::binary).rdbuf();
  void* bytes = std::memcpy(std::malloc(file.view().size()), file.view().data(), file.view().size());
  const octavo_setting settings[] = {{"context", "99"}, {}};
  octavo_load_options options{.size = sizeof(options), .settings = settings, .user = &result["stage"]};
  options.on_progress = [](void* last, const char* stage, std::uint64_t, std::uint64_t) {
    *static_cast<Json*>(last) = stage;
  };
  octavo_engine* engine = nullptr;
  check(octavo_engine_open_memory(bytes, file.view().size(), std::free, &options, &engine));
  check(octavo_engine_warm_up(engine, nullptr));
  char* info = nullptr;
  check(octavo_engine_info(engine, &info));
  result["context"] = {octavo_engine_context(engine), Json::parse(take(info))["cache"]["context"]};

  octavo_answer* answer = nullptr;
  check(octavo_engine_generate(engine, kPrompt, 3, &kRequest, &answer));
  result["generate"] = take(answer);
  check(octavo_engine_trim(engine));
  check(octavo_engine_beam_search(engine, kPrompt, 3, &kRequest, &answer));
  result["beams"] = take(answer);
  const std::int32_t* prompts[] = {kPrompt, kPrompt + 1};
  const std::size_t counts[] = {3, 1};
  check(octavo_engine_generate_batch(engine, prompts, counts, 2, &kRequest, &answer));
  result["batch"] = take(answer);

  octavo_cancel* cancel = nullptr;
  check(octavo_cancel_new(&cancel));
  octavo_cancel_request(cancel);
  const octavo_request cancelled{.size = sizeof(cancelled), .cancel = cancel};
  check(octavo_engine_generate(engine, kPrompt, 3, &cancelled, &answer));
  result["finish"] = answer->finish;
  take(answer);
  octavo_cancel_free(cancel);

  octavo_tokenizer* tokenizer = nullptr;
  check(octavo_engine_tokenizer(engine, &tokenizer));
  result["tokenizers"].push_back(use_tokenizer(tokenizer));
  check(octavo_tokenizer_open(gguf.c_str(), nullptr, &tokenizer));
  result["tokenizers"].push_back(use_tokenizer(tokenizer));
  result["sequence"] = use_sequence(engine, folder + "/sequence");
  result["generator"] = use_generator(engine);
  octavo_engine_free(engine);
  return result;
}

Json use_retrieval(const std::string& embedder, const std::string& reranker) {
  const std::string long_text(5000, '.');
  const char* texts[] = {"a cat", long_text.c_str()};
  const octavo_setting settings[] = {{"truncate", "true"}, {}};
  const octavo_request request{sizeof(request), settings};
  float* vectors = nullptr;
  std::size_t dimensions = 0;
  std::vector<std::uint8_t> cut(2);
  std::vector<float> scores(2);
  octavo_engine* engine = open(embedder);
  check(octavo_engine_embed(engine, texts, 2, &request, &vectors, &dimensions, cut.data()));
  octavo_engine_free(engine);
  engine = open(reranker);
  check(octavo_engine_rerank(engine, "pets", texts, 2, &request, scores.data(), nullptr));
  octavo_engine_free(engine);
  Json result{{"vectors", std::vector(vectors, vectors + 2 * dimensions)}, {"cut", cut}, {"scores", scores}};
  octavo_free(vectors);
  return result;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  std::cout << Json{{"version", octavo_version()},
                    {"chat", use_chat(words.at(0), words.at(4))},
                    {"engine", use_engine(words.at(1), words.at(4))},
                    {"retrieval", use_retrieval(words.at(2), words.at(3))}};
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
