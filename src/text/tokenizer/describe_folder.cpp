// Reads tokenizer.json, the format of the tokenizers library, and the tokenizer_config.json beside it.

#include <algorithm>
#include <set>

#include "formats/fields.h"
#include "text/tokenizer/piece_index.h"
#include "text/tokenizer/regex.h"

namespace octavo::text {
namespace {

using formats::Fields;
using formats::Json;
using StepKind = TextStep::Kind;

constexpr Token kMaxTokenId = 1 << 24;

[[noreturn]] void refuse_part(const Fields& part, std::string_view role) {
  fail(ErrorKind::bad_file,
       "{}: the {} '{}' is not supported; only byte-level and SentencePiece-style BPE are", part.source(),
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
  } else if (type == "Metaspace") {
    read_metaspace(part, steps);
  } else if (!part.empty()) {
    refuse_part(part, "pre-tokenizer");
  }
}

void read_post_processor(const Fields& part, Description& description) {
  const std::string type = part.string("type").value_or("ByteLevel");
  if (type == "Sequence") {
    for (const Fields& inner : part.objects("processors")) read_post_processor(inner, description);
  } else if (type == "TemplateProcessing") {
    std::vector<Token>* side = &description.prompt_prefix;
    for (const Fields& item : part.objects("single")) {
      if (item.has("Sequence")) side = &description.prompt_suffix;
      const std::string name = item.object("SpecialToken").string("id").value_or("");
      for (const Json& id : part.object("special_tokens").object(name)["ids"]) {
        side->push_back(checked_id(id, part, "special_tokens"));
      }
    }
  } else if (type != "ByteLevel") {
    refuse_part(part, "post-processor");
  }
}

void read_bpe(const Fields& model, Description& description) {
  if (model.string("type").value_or("BPE") != "BPE") refuse_part(model, "model");
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.string(key).value_or("").empty()) model.refuse(key, "empty");
  }
  if (model.object("vocab").empty()) model.refuse("vocab", "an object of pieces and their ids");
  for (const auto& item : model["vocab"].items()) {
    const Token id = checked_id(item.value(), model, "vocab");
    if (id >= std::ssize(description.pieces)) description.pieces.resize(id + 1);
    description.pieces[id] = item.key();
  }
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
  read_bpe(file.object("model"), description);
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
