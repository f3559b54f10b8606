#include <algorithm>
#include <array>
#include <cmath>

#include "formats/gguf.h"
#include "text/tokenizer/piece_index.h"

namespace octavo::text {
namespace {

using formats::GgufFile;

enum GgufTokenType { kNormal = 1, kUnknown = 2, kControl = 3, kUserDefined = 4 };

constexpr std::string_view kLlama3Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|)"
    R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen2Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|)"
    R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kTekkenWords =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|)"
    R"(\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kGpt4oWords =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

// A GGUF file does not store a byte-level tokenizer's splitting rules, but only names them in
// tokenizer.ggml.pre.
struct WordRules {
  std::string_view names;  // Values of tokenizer.ggml.pre, each with a space on both sides.
  std::string_view words;  // The regular expression that matches one word.
  bool splits_digits = false;
  bool nfc = false;
  bool whole_words_first = false;
  bool adds_bos = false;  // The default for a file without tokenizer.ggml.add_bos_token.
};

constexpr std::array<WordRules, 7> kWordRules{{
    {.names = " llama3 llama-v3 llama-bpe ",
     .words = kLlama3Words,
     .whole_words_first = true,
     .adds_bos = true},
    {.names = " dbrx smaug-bpe ", .words = kLlama3Words},
    {.names = " gpt-4o ", .words = kGpt4oWords},
    {.names = " qwen2 deepseek-r1-qwen ", .words = kQwen2Words, .nfc = true},
    {.names = " tekken ", .words = kTekkenWords, .whole_words_first = true, .adds_bos = true},
    {.names = " smollm starcoder refact command-r ", .words = kGpt2Words, .splits_digits = true},
    {.names = " gpt-2 ", .words = kGpt2Words},
}};

// These special tokens also end an answer. GGUF has fields for only a few end tokens, so files omit some of
// those in generation_config.json.
constexpr std::array<std::string_view, 7> kTurnEnds{
    "<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|end|>", "<end_of_turn>"};

// Returns whether prompts start with BOS by default.
bool describe_byte_level(const GgufFile& file, Description& description) {
  const std::string source = file.path().string();
  const std::string_view name = file.string("tokenizer.ggml.pre").value_or("none");
  const auto* rules = std::ranges::find_if(kWordRules, [&](const WordRules& each) {
    return each.names.find(fmt::format(" {} ", name)) != name.npos;
  });
  if (rules == kWordRules.end()) {
    fail(ErrorKind::bad_file,
         "{}: the pre-tokenizer '{}' is not supported; use the model's Hugging Face folder, which spells it "
         "out",
         source, base::printable(name));
  }
  if (rules->nfc) description.normalisers.push_back({TextStep::Kind::nfc});
  if (rules->splits_digits) description.pre_tokenizers.push_back({TextStep::Kind::split, "\\p{N}"});
  description.pre_tokenizers.push_back({TextStep::Kind::split, std::string(rules->words)});
  description.pre_tokenizers.push_back({TextStep::Kind::map_bytes});
  description.whole_words_first = rules->whole_words_first;

  const PieceIndex index(description.pieces);
  for (const std::string_view merge : file.strings("tokenizer.ggml.merges")) {
    description.merges.push_back(index.merge(merge, static_cast<int>(description.merges.size()), source));
  }
  return rules->adds_bos;
}

// SentencePiece has no list of merges: any two pieces whose concatenation is a piece may merge, the highest
// score first. Returns whether prompts start with BOS by default.
bool describe_sentencepiece(const GgufFile& file, Description& description) {
  constexpr std::size_t kLongestPiece = 512;
  const std::vector<float> scores = file.numbers("tokenizer.ggml.scores");
  if (scores.size() != description.pieces.size() ||
      std::ranges::any_of(scores, [](float score) { return std::isnan(score); })) {
    fail(ErrorKind::bad_file, "{} is damaged: not every token has a score; download it again",
         file.path().string());
  }
  std::vector<float> ranked = scores;
  std::ranges::sort(ranked, std::greater());
  const PieceIndex index(description.pieces);
  for (Token id = 0; id < std::ssize(scores); ++id) {
    const std::string_view piece = description.pieces[id];
    const int rank =
        static_cast<int>(std::ranges::lower_bound(ranked, scores[id], std::greater()) - ranked.begin());
    for (std::size_t cut = 1; cut < piece.size() && piece.size() <= kLongestPiece; ++cut) {
      const auto left = index.find(piece.substr(0, cut));
      const auto right = index.find(piece.substr(cut));
      if (left && right) description.merges.push_back({*left, *right, id, rank});
    }
  }
  if (file.boolean("tokenizer.ggml.add_space_prefix").value_or(true)) {
    description.normalisers.push_back({TextStep::Kind::prepend, "", std::string(kSpaceMark)});
  }
  description.normalisers.push_back({TextStep::Kind::replace, " ", std::string(kSpaceMark)});
  description.byte_fallback = true;
  return true;
}

void read_vocabulary(const GgufFile& file, Description& description) {
  const std::vector<std::string_view> tokens = file.strings("tokenizer.ggml.tokens");
  const std::vector<std::int64_t> types = file.integers("tokenizer.ggml.token_type");
  if (tokens.empty() || (!types.empty() && types.size() != tokens.size()) ||
      !std::ranges::all_of(tokens, base::is_utf8)) {
    fail(ErrorKind::bad_file, "{} is damaged: it has no valid vocabulary; download it again",
         file.path().string());
  }
  description.pieces.assign(tokens.begin(), tokens.end());
  for (Token id = 0; id < std::ssize(types); ++id) {
    const bool special = types[id] == kControl || types[id] == kUnknown;
    if (special || types[id] == kUserDefined)
      description.added.push_back({description.pieces[id], id, special});
    if (special && std::ranges::count(kTurnEnds, tokens[id]) > 0) description.end_tokens.push_back(id);
  }
}

}  // namespace

Description describe_gguf(const std::filesystem::path& path) {
  const GgufFile file(path);
  const std::string_view kind = file.string("tokenizer.ggml.model").value_or("none");
  if (kind != "gpt2" && kind != "llama") {
    fail(ErrorKind::bad_file, "{}: the tokenizer '{}' is not supported; only gpt2 and llama are",
         path.string(), base::printable(kind));
  }
  Description description;
  read_vocabulary(file, description);
  const bool bos_by_default =
      kind == "gpt2" ? describe_byte_level(file, description) : describe_sentencepiece(file, description);
  // Phi-3's added tokens strip the white space after them (rstrip), which GGUF has no field for.
  if (kind == "llama" && file.string("general.architecture") == "phi3") {
    for (AddedToken& added : description.added)
      added.strips_right = added.name != "<unk>" && added.name != "<s>" && added.name != "<|endoftext|>";
  }

  const auto token = [&](std::string_view role) -> std::optional<Token> {
    const std::int64_t id = file.integer(fmt::format("tokenizer.ggml.{}_token_id", role)).value_or(-1);
    return id >= 0 && id < std::ssize(description.pieces) ? std::optional(static_cast<Token>(id))
                                                          : std::nullopt;
  };
  if (kind == "llama") description.unknown = token("unknown");
  description.bos = token("bos");
  if (description.bos && file.boolean("tokenizer.ggml.add_bos_token").value_or(bos_by_default)) {
    description.prompt_prefix = {*description.bos};
  }
  if (const auto eos = token("eos"); eos && file.boolean("tokenizer.ggml.add_eos_token").value_or(false)) {
    description.prompt_suffix = {*eos};
  }
  for (const std::string_view role : {"eos", "eot", "eom"}) {
    if (const auto id = token(role)) description.end_tokens.push_back(*id);
  }
  return description;
}

}  // namespace octavo::text
