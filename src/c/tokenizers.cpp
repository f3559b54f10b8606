#include "c/request_reader.h"

using namespace octavo;
using namespace octavo::c;

octavo_error* octavo_tokenizer_open(const char* model, const octavo_load_options* options,
                                    octavo_tokenizer** tokenizer) {
  return returning(tokenizer, "tokenizer", [&] {
    return new octavo_tokenizer{Tokenizer(required_text(model, "model"), to_load_options(options))};
  });
}

void octavo_tokenizer_free(octavo_tokenizer* tokenizer) { delete tokenizer; }

octavo_error* octavo_tokenizer_encode(const octavo_tokenizer* tokenizer, const char* text, int32_t encoding,
                                      int32_t** tokens, size_t* count) {
  return returning(tokens, "tokens", [&] {
    std::size_t& size = required(count, "count");
    constexpr std::array kEncodings{&Tokenizer::encode_prompt, &Tokenizer::encode, &Tokenizer::encode_text};
    if (encoding < 0 || encoding >= std::ssize(kEncodings))
      fail(ErrorKind::invalid_argument, "the encoding is {}, but must be one of octavo_encoding", encoding);
    const std::vector<Token> encoded =
        (required(tokenizer, "tokenizer").tokenizer.*kEncodings[encoding])(required_text(text, "text"));
    Token* copy = copy_for_caller<Token>(encoded);
    size = encoded.size();
    return copy;
  });
}

octavo_error* octavo_tokenizer_decode(const octavo_tokenizer* tokenizer, const int32_t* tokens, size_t count,
                                      int skip_special_tokens, char** text, size_t* size) {
  return returning(text, "text", [&] {
    const std::string decoded =
        required(tokenizer, "tokenizer")
            .tokenizer.decode(required_array(tokens, count, "tokens"), skip_special_tokens != 0);
    char* copy = copy_for_caller<char>(decoded);
    if (size != nullptr) *size = decoded.size();
    return copy;
  });
}

int32_t octavo_tokenizer_size(const octavo_tokenizer* tokenizer) {
  return tokenizer == nullptr ? 0 : tokenizer->tokenizer.size();
}

octavo_error* octavo_tokenizer_token_name(const octavo_tokenizer* tokenizer, int32_t token,
                                          const char** name) {
  return returning(name, "name", [&] {
    const octavo_tokenizer& own = required(tokenizer, "tokenizer");
    if (token < 0 || token >= own.tokenizer.size())
      fail(ErrorKind::invalid_argument, "the token is {}, but must be from 0 to {}", token,
           own.tokenizer.size() - 1);
    own.names_made.run([&] { own.names = own.tokenizer.vocabulary(); });
    return own.names[token].c_str();
  });
}

octavo_error* octavo_tokenizer_special_token(const octavo_tokenizer* tokenizer, const char* role,
                                             int32_t* token) {
  return returning(token, "token", [&] {
    const std::map<std::string, Token> tokens = required(tokenizer, "tokenizer").tokenizer.special_tokens();
    const auto found = tokens.find(required_text(role, "role"));
    return found == tokens.end() ? -1 : found->second;
  });
}
