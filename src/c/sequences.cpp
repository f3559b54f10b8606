#include "c/answer.h"
#include "c/request_reader.h"

using namespace octavo;
using namespace octavo::c;

struct octavo_sequence {  // NOLINT(readability-identifier-naming)
  Sequence sequence;
};

namespace {

auto& sequence_of(auto* sequence) { return required(sequence, "sequence").sequence; }

}  // namespace

octavo_error* octavo_sequence_new(octavo_engine* engine, octavo_sequence** sequence) {
  return returning(sequence, "sequence",
                   [&] { return new octavo_sequence{required(engine, "engine").engine.sequence()}; });
}

octavo_error* octavo_sequence_fork(const octavo_sequence* sequence, octavo_sequence** fork) {
  return returning(fork, "fork", [&] { return new octavo_sequence{sequence_of(sequence).fork()}; });
}

void octavo_sequence_free(octavo_sequence* sequence) { delete sequence; }

octavo_error* octavo_sequence_tokens(const octavo_sequence* sequence, const int32_t** tokens, size_t* count) {
  return returning_view(tokens, "tokens", count, [&] { return sequence_of(sequence).tokens(); });
}

octavo_error* octavo_sequence_logits(octavo_sequence* sequence, const float** logits, size_t* count) {
  return returning_view(logits, "logits", count, [&] { return sequence_of(sequence).logits(); });
}

octavo_error* octavo_sequence_append(octavo_sequence* sequence, const int32_t* tokens, size_t count) {
  return guarded([&] { sequence_of(sequence).append(required_array(tokens, count, "tokens")); });
}

octavo_error* octavo_sequence_generate(octavo_sequence* sequence, const octavo_request* request,
                                       octavo_answer** answer) {
  return returning(answer, "answer", [&] {
    return answer_of(
        sequence_of(sequence).generate(RequestReader(request).generate_options(RequestReader::Events::text)));
  });
}

octavo_error* octavo_sequence_rewind(octavo_sequence* sequence, int32_t size) {
  return guarded([&] { sequence_of(sequence).rewind(size); });
}

octavo_error* octavo_sequence_save(const octavo_sequence* sequence, const char* path) {
  return guarded([&] { sequence_of(sequence).save(required_text(path, "path")); });
}

octavo_error* octavo_sequence_load(octavo_sequence* sequence, const char* path) {
  return guarded([&] { sequence_of(sequence).load(required_text(path, "path")); });
}
