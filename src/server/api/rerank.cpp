// /v1/rerank, as Jina and llama-server have it, and Cohere's /v2/rerank.

#include "base/math.h"
#include "server/api/endpoints.h"
#include "server/api/privacy.h"

namespace octavo::server::api {
namespace {

struct RerankRequest {
  RerankRequest(Body& body, const Model& model)
      : is_bare(!body["documents"] && body["texts"]), query(body["query"].string()) {
    const Field list = body[is_bare ? "texts" : "documents"].required();
    model.check_count(list);
    for (const Field& item : list.items())
      documents.push_back((item.is_object() ? item["text"] : item).string());
    top_n = body["top_n"] ? body["top_n"].integer(1) : documents.size();
    returns_documents = body[is_bare ? "return_text" : "return_documents"].boolean_or(false);
    options = {.truncate = body["truncate"].boolean_or(false),
               .instruction = body["instruction"].string_or(""),
               .cache_salt = read_privacy(body).whole_salt()};
    if (const Field most = body["max_tokens_per_doc"]) options.max_document_tokens = most.integer(1);
    body.forbid({"truncate_prompt_tokens", "rank_fields"},
                "set truncate, and give each document as one text");
  }

  Json results(const Ranking& ranking) const {
    Json list = Json::array();
    for (const int index : std::span(ranking.order).first(std::min(top_n, documents.size()))) {
      const float score = ranking.scores[index];
      const bool needs_sigmoid = wants_probabilities && !ranking.are_probabilities;
      list.push_back(
          {{"index", index},
           {is_bare ? "score" : "relevance_score", needs_sigmoid ? base::math::sigmoid(score) : score}});
      if (returns_documents) (is_bare ? list.back() : list.back()["document"])["text"] = documents[index];
    }
    return list;
  }

  bool is_bare;  // With `texts`, the answer is only the list.
  std::string query;
  std::vector<std::string> documents;
  std::size_t top_n = 0;
  bool returns_documents = false, wants_probabilities = false;
  RerankOptions options;
};

Work rerank_work(RerankRequest request, const Model& model) {
  return {[&model, request = std::move(request)](Call& call) mutable {
    request.options.cancel = call.abandoned();
    const Ranking ranking = model.engine.rerank(request.query, request.documents, request.options);
    if (ranking.scores.size() < request.documents.size()) return;  // The request was cancelled.
    const int tokens = call.usage.prompt_tokens = static_cast<int>(ranking.tokens);
    Json json{{"id", make_id("rerank-")},
              {"model", model.name},
              {"object", "list"},
              {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}},
              {"results", request.results(ranking)}};
    report_truncated(ranking.truncated, call, json);
    call.respond(request.is_bare ? json["results"] : json);
  }};
}

}  // namespace

Work rerank(Body& body, const Model& model) { return rerank_work({body, model}, model); }

// Cohere's protocol cuts long documents, and its scores are from 0 to 1.
Work cohere_rerank(Body& body, const Model& model) {
  RerankRequest request(body, model);
  request.options.truncate = body["truncate"].boolean_or(true);
  request.wants_probabilities = true;
  return rerank_work(std::move(request), model);
}

}  // namespace octavo::server::api
