// The commands embed and rerank.

#include <fmt/format.h>

#include <sstream>

#include "base/blanks.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "formats/json.h"

namespace octavo::cli {
namespace {

// A blank line before the last text is kept, so that a result's index is its line's.
std::vector<std::string> read_lines(const Arguments& arguments) {
  const std::string input = read_input(arguments);
  std::istringstream text(input);
  std::vector<std::string> lines;
  const char line_end = input.find('\n') == input.npos ? '\r' : '\n';
  for (std::string line; std::getline(text, line, line_end);)
    lines.push_back(line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)));
  while (!lines.empty() && base::is_all_blank(lines.back())) lines.pop_back();
  return lines;
}

Engine load_engine_or(const char* default_model, Arguments arguments) {
  if (arguments.models.empty()) arguments.model = default_model;
  return load_engine(arguments);
}

void note_truncated(const std::vector<int>& indices, const Engine& engine) {
  if (indices.empty()) return;
  note(fmt::format("octavo: cut to {} tokens, counting the texts from 0: {}", engine.context(),
                   fmt::join(indices, ", ")));
}

}  // namespace

void embed(const Arguments& arguments) {
  const std::vector<std::string> texts = read_lines(arguments);
  Engine engine = load_engine_or(kDefaultEmbedder, arguments);
  const Embeddings result = engine.embed_texts(texts, arguments.embed);
  note_truncated(result.truncated, engine);
  std::vector<std::string> rows;
  for (const std::vector<float>& vector : result.vectors) {
    if (!arguments.json) print(fmt::format("{}\n", fmt::join(vector, " ")));
    if (arguments.json) rows.push_back(fmt::format("[{}]", fmt::join(vector, ", ")));
  }
  if (arguments.json) print(fmt::format("[{}]\n", fmt::join(rows, ",\n")));
}

void rerank(const Arguments& arguments) {
  const std::vector<std::string> documents = read_lines(arguments);
  Engine engine = load_engine_or(kDefaultReranker, arguments);
  Ranking ranking = engine.rerank(base::decode_text(arguments.query, "--query"), documents, arguments.rerank);
  note_truncated(ranking.truncated, engine);
  std::erase_if(ranking.order, [&](int index) { return base::is_all_blank(documents[index]); });
  if (arguments.top_n && *arguments.top_n < std::ssize(ranking.order)) ranking.order.resize(*arguments.top_n);
  formats::OrderedJson json{{"results", formats::OrderedJson::array()}};
  for (const int index : ranking.order) {
    json["results"].push_back({{"index", index}, {"relevance_score", ranking.scores[index]}});
    if (!arguments.json)
      print(fmt::format("{:.4f}\t{}\t{}\n", ranking.scores[index], index, documents[index]));
  }
  if (!ranking.truncated.empty()) json["truncated"] = ranking.truncated;
  if (arguments.json) print(json.dump() + "\n");
}

}  // namespace octavo::cli
