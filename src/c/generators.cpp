#include "c/answer.h"
#include "c/request_reader.h"

using namespace octavo;
using namespace octavo::c;

struct octavo_generator {  // NOLINT(readability-identifier-naming)
  Generator generator;
  std::string new_text;  // A copy, so that it ends with a NUL.
};

namespace {

template <class Write>
octavo_error* write_with(octavo_generator* generator, const char** text, std::size_t* size,
                         const Write& write) {
  return returning(text, "text", [&] {
    octavo_generator& own = required(generator, "generator");
    own.new_text = write(own.generator);
    if (size != nullptr) *size = own.new_text.size();
    return own.new_text.c_str();
  });
}

}  // namespace

octavo_error* octavo_generator_new(octavo_engine* engine, const int32_t* prompt, size_t count,
                                   const octavo_request* request, octavo_generator** generator) {
  return returning(generator, "generator", [&] {
    return new octavo_generator{
        required(engine, "engine")
            .engine.generator(required_array(prompt, count, "prompt"),
                              RequestReader(request).generate_options(RequestReader::Events::text))};
  });
}

void octavo_generator_free(octavo_generator* generator) { delete generator; }

octavo_error* octavo_generator_step(octavo_generator* generator, int32_t tokens, const char** text,
                                    size_t* size) {
  return write_with(generator, text, size, [&](Generator& own) { return own.step(tokens); });
}

octavo_error* octavo_generator_force(octavo_generator* generator, int32_t token, const char** text,
                                     size_t* size) {
  return write_with(generator, text, size, [&](Generator& own) { return own.force(token); });
}

octavo_error* octavo_generator_logits(octavo_generator* generator, float** logits, size_t* count) {
  return returning_view(logits, "logits", count,
                        [&] { return required(generator, "generator").generator.logits(); });
}

int octavo_generator_is_done(const octavo_generator* generator) {
  return generator == nullptr || generator->generator.is_done() ? 1 : 0;
}

octavo_error* octavo_generator_finish(octavo_generator* generator, octavo_answer** answer) {
  return returning(answer, "answer",
                   [&] { return answer_of(required(generator, "generator").generator.finish()); });
}
