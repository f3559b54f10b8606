#include "engine/retrieval.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "base/math.h"
#include "base/nearest.h"
#include "base/text_file.h"
#include "engine/jobs/embedding.h"

namespace octavo::engine {
namespace {

using Tokens = std::vector<Token>;

constexpr double kMinLength = 1e-12;  // As in PyTorch's normalize, so that a zero vector stays zero.

// Qwen3-Reranker was trained with these words.
constexpr std::string_view kJudgeOpening =
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "
    "Instruct provided. Note that the answer can only be \"yes\" or \"no\".<|im_end|>\n<|im_start|>user\n";
constexpr std::string_view kJudgeClosing = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n";
constexpr const char* kUsualInstruction =
    "Given a web search query, retrieve relevant passages that answer the query";

Tokens joined_tokens(std::initializer_list<std::span<const Token>> parts) {
  Tokens all;
  for (const std::span<const Token> part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

// The tokens that a sequence has left beside `fixed` others.
std::size_t room_beside(std::size_t fixed, const Runtime& runtime) {
  runtime.check_length(fixed + 1, "the shortest text");
  return runtime.max_length() - fixed;
}

[[noreturn]] void refuse_long_text(std::string_view what, std::size_t index, const Runtime& runtime) {
  fail(ErrorKind::context_exceeded,
       "{} {} has more than the {} tokens that the model takes; split it, or ask to truncate it", what, index,
       runtime.max_length());
}

void check_embedding(const Runtime& runtime, const EmbedOptions& options) {
  const model::Pooling& pooling = runtime.pooling();
  if (pooling.ranks())
    fail(ErrorKind::invalid_input,
         "the model is a reranker, and gives no embeddings; load an embedding model");
  if (pooling.kind == model::Pooling::Kind::none) {
    fail(ErrorKind::invalid_input,
         "the model gives no embeddings: {}; load an embedding model, or set pooling to last or mean",
         pooling.obstacle.empty() ? "its files name no pooling" : pooling.obstacle);
  }
  const int size = pooling.size(runtime.spec().hidden_size), dimensions = options.dimensions.value_or(size);
  if (dimensions < 1 || dimensions > size)
    fail(ErrorKind::invalid_argument, "dimensions is {}, but must be from 1 to {}", dimensions, size);
}

std::vector<std::vector<float>> embed_pooled(const std::shared_ptr<Runtime>& runtime,
                                             std::span<const PooledText> texts, const EmbedOptions& options) {
  std::vector<std::vector<float>> vectors;
  for (std::vector<double>& pooled : pool_texts(runtime, texts, options.cache_salt, options.cancel)) {
    if (options.dimensions) pooled.resize(*options.dimensions);
    const double length = std::sqrt(std::inner_product(pooled.begin(), pooled.end(), pooled.begin(), 0.0));
    for (double& value : pooled) value /= runtime->pooling().normalises ? std::max(length, kMinLength) : 1;
    vectors.emplace_back(pooled.begin(), pooled.end());
  }
  return vectors;
}

std::string find_prompt(const model::Pooling& pooling, const std::string& given) {
  const std::string& name = given.empty() ? pooling.default_prompt : given;
  if (name.empty()) return "";
  if (pooling.prompts.contains(name)) return pooling.prompts.at(name);
  std::string names;
  for (const auto& entry : pooling.prompts)
    names += (names.empty() ? "" : ", ") + base::printable(entry.first);
  fail(ErrorKind::invalid_argument, "the model has no prompt '{}'; {}", base::printable(name),
       names.empty() ? "its files name none, so put the prompt before each text" : "it has " + names);
}

// The longer text gives up tokens until the two are equally long, and then both do.
void truncate_longest_first(Tokens& first, Tokens& second, std::size_t room) {
  Tokens &shorter = first.size() > second.size() ? second : first,
         &longer = &shorter == &first ? second : first;
  shorter.resize(std::min(shorter.size(), room / 2));
  longer.resize(room - shorter.size());
}

// Makes the model's input for a query and each document.
class PairEncoder {
 public:
  PairEncoder(const Runtime& runtime, const text::Tokenizer& tokenizer, std::string_view query,
              const RerankOptions& options)
      : tokenizer_(tokenizer), asks_(runtime.pooling().ranking == model::Pooling::Ranking::yes_or_no) {
    if (!asks_ && !options.instruction.empty())
      fail(ErrorKind::invalid_argument, "this reranker takes no instruction; leave it out");
    std::string question(query);
    if (asks_) {
      const std::string own =
          options.instruction.empty() ? find_prompt(runtime.pooling(), "") : options.instruction;
      question = fmt::format(
          "<Instruct>: {}\n<Query>: {}\n<Document>:", own.empty() ? kUsualInstruction : own, query);
      opening_ = tokenizer.encode(kJudgeOpening);
      closing_ = tokenizer.encode(kJudgeClosing);
    } else {
      opening_ = joined_tokens({tokenizer.prompt_prefix()});
      separator_ = joined_tokens({tokenizer.pair_separator()});
      closing_ = joined_tokens({tokenizer.prompt_suffix()});
    }
    room_ = room_beside(opening_.size() + separator_.size() + closing_.size(), runtime);
    query_ = tokenizer.encode_start(question, room_, /*is_literal=*/true);
  }

  // Also says whether anything was cut off.
  std::pair<PooledText, bool> operator()(const std::string& text, std::optional<int> max_tokens) const {
    Tokens query = query_,
           document = tokenizer_.encode_start(asks_ ? " " + text : text, room_, /*is_literal=*/true);
    const std::size_t whole = query.size() + document.size();
    if (max_tokens) document.resize(std::min<std::size_t>(document.size(), *max_tokens));
    if (query.size() + document.size() > room_) truncate_longest_first(query, document, room_);
    return {{.tokens = joined_tokens({opening_, query, separator_, document, closing_}),
             .second_text = static_cast<int>(opening_.size() + query.size() + separator_.size())},
            query.size() + document.size() < whole};
  }

 private:
  const text::Tokenizer& tokenizer_;
  bool asks_;
  Tokens opening_, query_, separator_, closing_;
  std::size_t room_ = 0;
};

}  // namespace

std::vector<std::vector<float>> embed(const std::shared_ptr<Runtime>& runtime, std::span<const Tokens> texts,
                                      const EmbedOptions& options) {
  check_embedding(*runtime, options);
  if (options.truncate || !options.prompt_name.empty())
    fail(ErrorKind::invalid_argument,
         "truncate and prompt_name apply only to texts, and not to token ids; leave them out");
  std::vector<PooledText> pooled;
  for (const Tokens& tokens : texts) pooled.push_back({tokens});
  return embed_pooled(runtime, pooled, options);
}

Embeddings embed_texts(const std::shared_ptr<Runtime>& runtime, const text::Tokenizer& tokenizer,
                       std::span<const std::string> texts, const EmbedOptions& options) {
  check_embedding(*runtime, options);
  const std::string prompt = find_prompt(runtime->pooling(), options.prompt_name);
  const std::span<const Token> prefix = tokenizer.prompt_prefix(), suffix = tokenizer.prompt_suffix();
  const std::size_t room = room_beside(prefix.size() + suffix.size(), *runtime);
  const bool skips_prompt = !prompt.empty() && !runtime->pooling().pools_prompt;
  const int unpooled = skips_prompt ? static_cast<int>(prefix.size() + tokenizer.encode(prompt).size()) : 0;
  Embeddings result;
  std::vector<PooledText> pooled;
  for (const std::string& text : texts) {
    if (options.cancel.stop_requested()) return {};
    Tokens own = tokenizer.encode_start(prompt + text, room, /*is_literal=*/false);
    // As with encode_prompt, a decoder's text that starts with BOS gets no second one.
    if (!runtime->spec().is_encoder() && std::ranges::mismatch(prefix, own).in1 == prefix.end())
      own.erase(own.begin(), own.begin() + std::ssize(prefix));
    if (own.size() > room) {
      if (!options.truncate) refuse_long_text("text", pooled.size(), *runtime);
      result.truncated.push_back(static_cast<int>(pooled.size()));
      own.resize(room);
    }
    pooled.push_back({joined_tokens({prefix, own, suffix}), unpooled});
    result.tokens += std::ssize(pooled.back().tokens);
  }
  result.vectors = embed_pooled(runtime, pooled, options);
  return result;
}

Ranking rerank(const std::shared_ptr<Runtime>& runtime, const text::Tokenizer& tokenizer,
               std::string_view query, std::span<const std::string> documents, const RerankOptions& options) {
  const model::Pooling& pooling = runtime->pooling();
  if (!pooling.ranks()) {
    fail(ErrorKind::invalid_input,
         "the model is no reranker{}{}; load one, such as cross-encoder/ms-marco-MiniLM-L6-v2",
         pooling.obstacle.empty() ? "" : ": ", pooling.obstacle);
  }
  if (options.max_document_tokens && *options.max_document_tokens < 1)
    fail(ErrorKind::invalid_argument, "max_document_tokens is {}, but must be at least 1",
         *options.max_document_tokens);
  const PairEncoder encode(*runtime, tokenizer, query, options);
  Ranking ranking{.are_probabilities = pooling.has_sigmoid};
  std::vector<PooledText> pairs;
  for (const std::string& document : documents) {
    if (options.cancel.stop_requested()) return {};
    auto [pair, is_cut] = encode(document, options.max_document_tokens);
    if (is_cut && !options.truncate && !options.max_document_tokens)
      refuse_long_text("the query with document", pairs.size(), *runtime);
    if (is_cut) ranking.truncated.push_back(static_cast<int>(pairs.size()));
    ranking.tokens += std::ssize(pair.tokens);
    pairs.push_back(std::move(pair));
  }
  for (const std::vector<double>& score : pool_texts(runtime, pairs, options.cache_salt, options.cancel)) {
    ranking.order.push_back(static_cast<int>(ranking.scores.size()));
    ranking.scores.push_back(
        static_cast<float>(pooling.has_sigmoid ? base::math::sigmoid(score[0]) : score[0]));
  }
  std::ranges::stable_sort(ranking.order, std::greater(), [&](int index) { return ranking.scores[index]; });
  return ranking;
}

}  // namespace octavo::engine
