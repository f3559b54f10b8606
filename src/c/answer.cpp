#include "c/answer.h"

namespace octavo::c {
namespace {

static_assert(static_cast<int>(FinishReason::cancelled) == OCTAVO_FINISH_CANCELLED);

// It owns what its C fields point to.
struct OwnedAnswer : octavo_answer {
  explicit OwnedAnswer(Reply given) : octavo_answer{}, reply(std::move(given)) {
    const Generation& generation = reply.generation;
    text = reply.message.content.c_str();
    text_size = reply.message.content.size();
    tokens = generation.tokens.data();
    logprobs = generation.logprobs.data();
    token_count = generation.tokens.size();
    finish = static_cast<octavo_finish>(generation.finish_reason);
    prompt_tokens = generation.prompt_tokens;
    cached_tokens = generation.cached_tokens;
    seed = generation.seed;
    prefill_ms = generation.prefill_ms;
    decode_ms = generation.decode_ms;
    score = generation.score;
    thinking = reply.message.reasoning.c_str();
    for (const ToolCall& call : reply.message.tool_calls)
      own_calls.push_back({call.id.c_str(), call.name.c_str(), call.arguments.c_str()});
    for (const octavo_tool_call& call : own_calls) call_pointers.push_back(&call);
    calls = call_pointers.data();
    call_count = call_pointers.size();
    unfinished_call_count = reply.unfinished_calls.size();
    dropped_turns = reply.dropped_turns;
  }

  Reply reply;
  std::vector<octavo_tool_call> own_calls;
  std::vector<const octavo_tool_call*> call_pointers;
};

}  // namespace

octavo_answer* answer_of(Reply reply) { return new OwnedAnswer(std::move(reply)); }

octavo_answer* answer_of(Generation generation) {
  Message message{"assistant", std::move(generation.text)};
  return answer_of(Reply{std::move(message), std::move(generation)});
}

octavo_answer* answers_of(std::vector<Generation> generations) {
  std::unique_ptr<octavo_answer, decltype(&octavo_answer_free)> first(nullptr, octavo_answer_free);
  for (auto generation = generations.rbegin(); generation != generations.rend(); ++generation) {
    octavo_answer* earlier = answer_of(std::move(*generation));
    earlier->next = first.release();
    first.reset(earlier);
  }
  return first.release();
}

}  // namespace octavo::c

void octavo_answer_free(octavo_answer* answer) {
  for (const octavo_answer* next = answer; next != nullptr;) {
    const auto* own = static_cast<const octavo::c::OwnedAnswer*>(next);
    next = own->next;
    delete own;
  }
}
