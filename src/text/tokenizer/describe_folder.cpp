// Reads tokenizer.json, the format of the tokenizers library, and the tokenizer_config.json beside it.

#include <algorithm>
#include <set>

#include "base/base64.h"
#include "formats/fields.h"
#include "text/tokenizer/piece_index.h"
#include "text/tokenizer/regex.h"
#include "text/tokenizer/word_piece.h"

namespace octavo::text {
namespace {

using formats::Fields;
using formats::Json;
using StepKind = TextStep::Kind;

constexpr Token kMaxTokenId = 1 << 24;

[[noreturn]] void refuse_part(const Fields& part, std::string_view role) {
  fail(ErrorKind::bad_file, "{}: the {} '{}' is not supported; try a GGUF form of the model", part.source(),
       role, base::printable(part.string("type").value_or("")));
}

Token checked_id(const Json& id, const Fields& where, std::string_view key) {
  if (!id.is_number_unsigned() || id.get<std::uint64_t>() >= kMaxTokenId) {
    where.refuse(key, fmt::format("made of ids from 0 to {}", kMaxTokenId - 1));
  }
  return id.get<Token>();
}

std::string read_pattern(const Fields& part) {
  const Fields pattern = part.object("pattern");
  return pattern.string("Regex").value_or(Regex::quote(pattern.string("String").value_or("")));
}

TextStep::Matches read_behaviour(const Fields& part) {
  // In the order of TextStep::Matches.
  constexpr std::array<std::string_view, 5> kNames{"Isolated", "Removed", "MergedWithPrevious",
                                                   "MergedWithNext", "Contiguous"};
  const auto* found = std::ranges::find(kNames, part.string("behavior").value_or("Isolated"));
  if (found == kNames.end()) part.refuse("behavior", "a way to split, such as Isolated");
  return static_cast<TextStep::Matches>(found - kNames.begin());
}

void read_normaliser(const Fields& part, std::vector<TextStep>& steps) {
  const std::string type = part.string("type").value_or("");
  if (type == "Sequence") {
    for (const Fields& inner : part.objects("normalizers")) read_normaliser(inner, steps);
  } else if (type == "NFC" || type == "NFKC") {
    steps.push_back({type == "NFC" ? StepKind::nfc : StepKind::nfkc});
  } else if (type == "NFD" || type == "NFKD") {
    steps.push_back({type == "NFD" ? StepKind::nfd : StepKind::nfkd});
  } else if (type == "Lowercase") {
    steps.push_back({StepKind::lower_case});
  } else if (type == "StripAccents") {
    steps.push_back({StepKind::replace, R"(\p{M})"});
  } else if (type == "Strip") {
    if (part.boolean("strip_left") == true) steps.push_back({StepKind::replace, R"(\A\s++)"});
    if (part.boolean("strip_right") == true) steps.push_back({StepKind::replace, R"((?<!\s)\s++\z)"});
  } else if (type == "BertNormalizer") {
    const bool lowers_case = part.boolean("lowercase").value_or(true);
    WordPiece::add_normalisers(
        {part.boolean("clean_text").value_or(true), part.boolean("handle_chinese_chars").value_or(true),
         part.boolean("strip_accents").value_or(lowers_case), lowers_case},
        steps);
  } else if (type == "Precompiled") {
    const std::optional<std::string> map =
        base::from_base64(part.string("precompiled_charsmap").value_or(""));
    if (!map) part.refuse("precompiled_charsmap", "base64");
    if (!map->empty()) steps.push_back({StepKind::map_characters, "", *map});
  } else if (type == "Prepend") {
    steps.push_back({StepKind::prepend, "", part.string("prepend").value_or("")});
  } else if (type == "Replace") {
    steps.push_back({StepKind::replace, read_pattern(part), part.string("content").value_or("")});
  } else if (!part.empty()) {
    refuse_part(part, "normalizer");
  }
}

void read_metaspace(const Fields& part, std::vector<TextStep>& steps) {
  const std::string mark(kSpaceMark);
  if (part.string("replacement").value_or(mark) != mark) part.refuse("replacement", mark);
  steps.push_back({StepKind::replace, " ", mark});
  const std::string scheme = part.string("prepend_scheme").value_or("always");
  if (scheme != "never" && part.boolean("add_prefix_space").value_or(true)) {
    steps.push_back({scheme == "first" ? StepKind::first_prefix : StepKind::ensure_prefix, "", mark});
  }
  if (part.boolean("split").value_or(true))
    steps.push_back({StepKind::split, mark, "", TextStep::Matches::with_next});
}

void read_pre_tokenizer(const Fields& part, std::vector<TextStep>& steps) {
  const std::string type = part.string("type").value_or("");
  if (type == "Sequence") {
    for (const Fields& inner : part.objects("pretokenizers")) read_pre_tokenizer(inner, steps);
  } else if (type == "Split") {
    steps.push_back({StepKind::split, read_pattern(part), "", read_behaviour(part),
                     part.boolean("invert").value_or(false)});
  } else if (type == "Digits") {
    steps.push_back(
        {StepKind::split, part.boolean("individual_digits").value_or(false) ? "\\p{N}" : "\\p{N}+"});
  } else if (type == "Punctuation") {
    steps.push_back({StepKind::split, R"([\p{P}$+<=>^`|~])", "", read_behaviour(part)});
  } else if (type == "ByteLevel") {
    if (part.boolean("add_prefix_space").value_or(true)) steps.push_back({StepKind::ensure_prefix, "", " "});
    if (part.boolean("use_regex").value_or(true)) steps.push_back({StepKind::split, std::string(kGpt2Words)});
    steps.push_back({StepKind::map_bytes});
  } else if (type == "WhitespaceSplit") {
    steps.push_back({StepKind::split, R"(\s+)", "", TextStep::Matches::removed});
  } else if (type == "BertPreTokenizer") {
    WordPiece::add_pre_tokenizers(steps);
  } else if (type == "Metaspace") {
    read_metaspace(part, steps);
  } else if (!part.empty()) {
    refuse_part(part, "pre-tokenizer");
  }
}

// The special tokens of a template, in runs: before its first text, after that, and so on.
std::array<std::vector<Token>, 3> read_template(const Fields& part, std::string_view key) {
  std::array<std::vector<Token>, 3> runs;
  std::size_t run = 0;
  for (const Fields& item : part.objects(key)) {
    if (item.has("Sequence")) run = std::min(run + 1, runs.size() - 1);
    const std::string name = item.object("SpecialToken").string("id").value_or("");
    for (const Json& id : part.object("special_tokens").object(name)["ids"])
      runs[run].push_back(checked_id(id, part, "special_tokens"));
  }
  return runs;
}

void read_post_processor(const Fields& part, Description& description) {
  const std::string type = part.string("type").value_or("ByteLevel");
  if (type == "Sequence") {
    for (const Fields& inner : part.objects("processors")) read_post_processor(inner, description);
  } else if (type == "TemplateProcessing") {
    const auto single = read_template(part, "single");
    description.prompt_prefix.insert(description.prompt_prefix.begin(), single[0].begin(), single[0].end());
    std::ranges::copy(single[1], std::back_inserter(description.prompt_suffix));
    description.pair_separator = read_template(part, "pair")[1];
  } else if (type == "BertProcessing" || type == "RobertaProcessing") {
    const auto token = [&](const char* key) {
      return checked_id(part[key].is_array() && part[key].size() == 2 ? part[key][1] : Json(), part, key);
    };
    description.prompt_prefix = {token("cls")};
    description.prompt_suffix = {token("sep")};
    description.pair_separator.assign(type == "BertProcessing" ? 1 : 2, token("sep"));
  } else if (type != "ByteLevel") {
    refuse_part(part, "post-processor");
  }
}

void read_pieces(const Fields& model, Description& description) {
  if (model.object("vocab").empty()) model.refuse("vocab", "an object of pieces and their ids");
  for (const auto& item : model["vocab"].items()) {
    const Token id = checked_id(item.value(), model, "vocab");
    if (id >= std::ssize(description.pieces)) description.pieces.resize(id + 1);
    description.pieces[id] = item.key();
  }
}

void read_word_piece(const Fields& model, Description& description) {
  constexpr std::int64_t kMostCharacters = 1000;
  description.model = Description::Model::word_piece;
  if (model.string("continuing_subword_prefix") != kContinuation)
    model.refuse("continuing_subword_prefix", kContinuation);
  const std::int64_t characters = model.integer("max_input_chars_per_word").value_or(100);
  if (characters < 1 || characters > kMostCharacters)
    model.refuse("max_input_chars_per_word", fmt::format("from 1 to {}", kMostCharacters));
  description.max_word_characters = characters;
  read_pieces(model, description);
  description.unknown = PieceIndex(description.pieces).find(model.string("unk_token").value_or(""));
  if (!description.unknown) model.refuse("unk_token", "one of the pieces");
}

void read_unigram(const Fields& model, Description& description) {
  description.model = Description::Model::unigram;
  if (model.boolean("byte_fallback") == true) model.refuse("byte_fallback", "false");
  for (const Json& entry : model["vocab"]) {
    if (!entry.is_array() || entry.size() != 2 || !entry[0].is_string() || !entry[1].is_number())
      model.refuse("vocab", "a list of pieces with their scores");
    description.pieces.push_back(entry[0]);
    description.scores.push_back(entry[1]);
  }
  description.unknown = checked_id(model["unk_id"], model, "unk_id");
  if (*description.unknown >= std::ssize(description.pieces)) model.refuse("unk_id", "the id of a piece");
}

void read_bpe(const Fields& model, Description& description) {
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.string(key).value_or("").empty()) model.refuse(key, "empty");
  }
  read_pieces(model, description);
  const PieceIndex index(description.pieces);
  for (const Json& merge : model["merges"]) {
    const int rank = static_cast<int>(description.merges.size());
    const auto text = [&](const Json& part) -> const std::string& {
      if (!part.is_string()) model.refuse("merges", "a list of pairs of pieces");
      return part.get_ref<const std::string&>();
    };
    description.merges.push_back(merge.is_array() && merge.size() == 2
                                     ? index.merge(text(merge[0]), text(merge[1]), rank, model.source())
                                     : index.merge(text(merge), rank, model.source()));
  }
  description.unknown = index.find(model.string("unk_token").value_or(""));
  description.fuse_unknown = model.boolean("fuse_unk").value_or(false);
  description.byte_fallback = model.boolean("byte_fallback").value_or(false);
  description.whole_words_first = model.boolean("ignore_merges").value_or(false);
}

// Old files do not name the type.
void read_model(const Fields& model, Description& description) {
  const std::string type = model.string("type").value_or(model["vocab"].is_array()               ? "Unigram"
                                                         : model.has("max_input_chars_per_word") ? "WordPiece"
                                                                                                 : "BPE");
  if (type == "WordPiece") return read_word_piece(model, description);
  if (type == "Unigram") return read_unigram(model, description);
  if (type != "BPE") refuse_part(model, "model");
  read_bpe(model, description);
}

AddedToken read_added_token(const Fields& token, Token id) {
  const auto flag = [&](std::string_view key) { return token.boolean(key).value_or(false); };
  return {.name = token.string("content").value_or(""),
          .id = id,
          .special = flag("special"),
          .normalized = flag("normalized"),
          .single_word = flag("single_word"),
          .strips_left = flag("lstrip"),
          .strips_right = flag("rstrip")};
}

// As in transformers, these come on top of those in tokenizer.json.
void read_configured_tokens(const Fields& config, Description& description) {
  const Fields listed = config.object("added_tokens_decoder");
  std::set<std::string> known;
  for (const AddedToken& token : description.added) known.insert(token.name);
  for (const auto& item : config["added_tokens_decoder"].items()) {
    const Json id = Json::parse(item.key(), nullptr, /*allow_exceptions=*/false);
    AddedToken token =
        read_added_token(listed.object(item.key()), checked_id(id, config, "added_tokens_decoder"));
    if (!token.name.empty() && known.insert(token.name).second) description.added.push_back(std::move(token));
  }
}

std::optional<Token> find_named(const Fields& config, std::string_view key, const Description& description) {
  const auto name = config[key].is_object() ? config.object(key).string("content") : config.string(key);
  const auto found = std::ranges::find(description.added, name.value_or(""), &AddedToken::name);
  return found == description.added.end() ? std::nullopt : std::optional(found->id);
}

}  // namespace

Description describe_folder(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "tokenizer.json";
  if (std::error_code error; !std::filesystem::exists(path, error)) {
    fail(ErrorKind::io, "{} has no tokenizer.json; give a model's own folder, or the path of a GGUF file",
         folder.string());
  }
  const Json json = formats::read_json_file(path);
  const Fields file(json, path.string());
  Description description;
  read_model(file.object("model"), description);
  for (const Fields& token : file.objects("added_tokens"))
    description.added.push_back(read_added_token(token, checked_id(token["id"], token, "id")));
  read_normaliser(file.object("normalizer"), description.normalisers);
  read_pre_tokenizer(file.object("pre_tokenizer"), description.pre_tokenizers);
  read_post_processor(file.object("post_processor"), description);

  const Json config_json = formats::read_optional_json_file(folder / "tokenizer_config.json");
  const Fields config(config_json, (folder / "tokenizer_config.json").string());
  read_configured_tokens(config, description);
  description.bos = find_named(config, "bos_token", description);
  if (description.bos && description.prompt_prefix.empty() &&
      config.boolean("add_bos_token").value_or(false)) {
    description.prompt_prefix = {*description.bos};
  }
  if (const auto eos = find_named(config, "eos_token", description)) description.end_tokens = {*eos};
  return description;
}

}  // namespace octavo::text
