#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "formats/gguf.h"
#include "text/tokenizer/piece_index.h"
#include "text/tokenizer/word_piece.h"
#include "text/tokenizer/word_rules.h"

namespace octavo::text {
namespace {

using formats::GgufFile;

enum GgufTokenType { kNormal = 1, kUnknown = 2, kControl = 3, kUserDefined = 4 };

// These special tokens also end an answer. GGUF has fields for only a few end tokens, so files omit some of
// those in generation_config.json.
constexpr auto kTurnEnds = std::to_array<std::string_view>(
    {"<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|end|>", "<end_of_turn>",
     "<turn|>", "<|tool_response>", "<|return|>", "<|call|>"});

// Some exporters give these and the turns' ends the type of ordinary tokens.
constexpr auto kTurnStarts = std::to_array<std::string_view>(
    {"<|im_start|>", "<|start_header_id|>", "<|end_header_id|>", "<start_of_turn>", "<|turn>"});

void read_merges(const GgufFile& file, Description& description) {
  const PieceIndex index(description.pieces);
  for (const std::string_view merge : file.strings("tokenizer.ggml.merges"))
    description.merges.push_back(
        index.merge(merge, static_cast<int>(description.merges.size()), file.path().string()));
}

// Returns whether prompts start with BOS by default.
bool describe_byte_level(const GgufFile& file, Description& description) {
  // The oldest files name no rules, and neither do Ollama's of gpt-oss.
  const std::string_view architecture = file.string("general.architecture").value_or("");
  const std::string_view oldest = architecture == "gptneox" ? "olmo"
                                  : architecture == "gpt2"  ? "gpt-2"
                                                            : "none";
  const std::string_view name =
      architecture == "gptoss" ? "gpt-4o" : file.string("tokenizer.ggml.pre").value_or(oldest);
  const WordRules* rules = find_word_rules(name);
  if (rules == nullptr) {
    fail(ErrorKind::bad_file,
         "{}: the pre-tokenizer '{}' is not supported; use the model's Hugging Face folder, which spells it "
         "out",
         file.path().string(), base::printable(name));
  }
  if (rules->nfc) description.normalisers.push_back({TextStep::Kind::nfc});
  for (const std::string_view split : rules->splits) {
    if (!split.empty()) description.pre_tokenizers.push_back({TextStep::Kind::split, std::string(split)});
  }
  description.pre_tokenizers.push_back({TextStep::Kind::map_bytes});
  description.whole_words_first = rules->whole_words_first;
  read_merges(file, description);
  return rules->adds_bos;
}

// Gemma 4 has SentencePiece's spaces and byte tokens, and a list of merges.
bool describe_gemma4(const GgufFile& file, Description& description) {
  read_merges(file, description);
  description.normalisers.push_back({TextStep::Kind::replace, " ", std::string(kSpaceMark)});
  description.byte_fallback = true;
  return true;
}

std::vector<float> read_scores(const GgufFile& file, const Description& description) {
  std::vector<float> scores = file.numbers("tokenizer.ggml.scores");
  if (scores.size() != description.pieces.size() ||
      std::ranges::any_of(scores, [](float score) { return std::isnan(score); })) {
    fail(ErrorKind::bad_file, "{} is damaged: not every token has a score; download it again",
         file.path().string());
  }
  return scores;
}

// GGUF marks the pieces that start a word, and not those that go on with one. Old files do not say whether
// they are cased, but their vocabulary shows it.
bool describe_word_piece(const GgufFile& file, Description& description) {
  description.model = Description::Model::word_piece;
  const bool is_cased = std::ranges::count(description.pieces, fmt::format("{}A", kSpaceMark)) > 0;
  for (std::string& piece : description.pieces) {
    if (piece.starts_with(kSpaceMark)) {
      piece.erase(0, kSpaceMark.size());
    } else {
      piece.insert(0, kContinuation);
    }
  }
  const bool lowers_case = file.boolean("tokenizer.ggml.normalizer.lowercase").value_or(!is_cased);
  WordPiece::add_normalisers(
      {.strips_accents = file.boolean("tokenizer.ggml.normalizer.strip_accents").value_or(lowers_case),
       .lowers_case = lowers_case},
      description.normalisers);
  WordPiece::add_pre_tokenizers(description.pre_tokenizers);
  return true;
}

bool describe_unigram(const GgufFile& file, Description& description) {
  using Kind = TextStep::Kind;
  description.model = Description::Model::unigram;
  std::ranges::copy(read_scores(file, description), std::back_inserter(description.scores));
  const std::vector<std::int64_t> map = file.integers("tokenizer.ggml.precompiled_charsmap");
  if (!map.empty()) description.normalisers.push_back({Kind::map_characters, "", {map.begin(), map.end()}});
  description.pre_tokenizers = {{Kind::split, R"(\s+)", "", TextStep::Matches::removed},
                                {Kind::ensure_prefix, "", std::string(kSpaceMark)},
                                {Kind::split, std::string(kSpaceMark), "", TextStep::Matches::with_next}};
  return true;
}

// SentencePiece has no list of merges: any two pieces whose concatenation is a piece may merge, the highest
// score first. Returns whether prompts start with BOS by default.
bool describe_sentencepiece(const GgufFile& file, Description& description) {
  constexpr std::size_t kLongestPiece = 512;
  const std::vector<float> scores = read_scores(file, description);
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
    // Mistral's vocabularies with [INST] as a token put a space only before the whole text, and the others
    // after every added token too.
    if (std::ranges::count(description.added, "[INST]", &AddedToken::name) > 0) {
      description.pre_tokenizers.push_back({TextStep::Kind::first_prefix, "", std::string(kSpaceMark)});
    } else {
      description.normalisers.push_back({TextStep::Kind::prepend, "", std::string(kSpaceMark)});
    }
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
  // In Harmony, <|end|> ends only one of an answer's messages.
  const bool is_harmony =
      std::ranges::count(tokens, "<|return|>") > 0 && std::ranges::count(tokens, "<|channel|>") > 0;
  for (Token id = 0; id < std::ssize(types); ++id) {
    const bool ends_turn =
        std::ranges::count(kTurnEnds, tokens[id]) > 0 && !(is_harmony && tokens[id] == "<|end|>");
    const bool special = types[id] == kControl || types[id] == kUnknown || ends_turn ||
                         std::ranges::count(kTurnStarts, tokens[id]) > 0;
    if (special || types[id] == kUserDefined)
      description.added.push_back({description.pieces[id], id, special});
    if (ends_turn) description.end_tokens.push_back(id);
  }
}

}  // namespace

Description describe_gguf(const formats::ModelSource& source) {
  const GgufFile file(source);
  const std::filesystem::path& path = source.path;
  std::string_view kind = file.string("tokenizer.ggml.model").value_or("none");
  if (kind == "llama" && file.string("general.architecture") == "gemma4")
    kind = "gemma4";  // Ollama mislabels it.
  const std::map<std::string_view, bool (*)(const GgufFile&, Description&)> readers{
      {"gpt2", describe_byte_level},
      {"llama", describe_sentencepiece},
      {"gemma4", describe_gemma4},
      {"bert", describe_word_piece},
      {"t5", describe_unigram}};
  if (!readers.contains(kind)) {
    fail(ErrorKind::bad_file,
         "{}: the tokenizer '{}' is not supported; only gpt2, llama, gemma4, bert and t5 are", path.string(),
         base::printable(kind));
  }
  Description description;
  read_vocabulary(file, description);
  const bool bos_by_default = readers.at(kind)(file, description);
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
  if (kind != "gpt2" && kind != "gemma4") description.unknown = token("unknown");
  description.bos = token("bos");
  if (file.string("general.architecture") == "bert" || description.model != Description::Model::bpe) {
    const std::optional<Token> first = token("cls") ? token("cls") : description.bos;
    const std::optional<Token> last =
        token("seperator") ? token("seperator") : token("eos");  // GGUF's spelling.
    if (!first || !last)
      fail(ErrorKind::bad_file, "{} does not name the tokens around a text; convert it again", path.string());
    description.prompt_prefix = {*first};
    description.prompt_suffix = {*last};
    description.pair_separator.assign(kind == "bert" ? 1 : 2, *last);
    return description;
  }
  // Gemma 4 writes nonsense without BOS, and some of its files do not ask for it.
  if (description.bos &&
      (kind == "gemma4" || file.boolean("tokenizer.ggml.add_bos_token").value_or(bos_by_default))) {
    description.prompt_prefix = {*description.bos};
  }
  // Qwen3-Embedding pools an appended <|endoftext|>, which early files do not ask for.
  if (file.integer("qwen3.pooling_type") == 3) {
    const auto end = std::ranges::find(description.added, "<|endoftext|>", &AddedToken::name);
    if (end != description.added.end()) description.prompt_suffix = {end->id};
  } else if (const auto eos = token("eos");
             eos && file.boolean("tokenizer.ggml.add_eos_token").value_or(false)) {
    description.prompt_suffix = {*eos};
  }
  for (const std::string_view role : {"eos", "eot", "eom"}) {
    if (const auto id = token(role)) description.end_tokens.push_back(*id);
  }
  return description;
}

}  // namespace octavo::text
