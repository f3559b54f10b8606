// OpenAI's and Anthropic's /v1/models.

#include <fmt/chrono.h>

#include "base/text_file.h"
#include "server/api/endpoints.h"

namespace octavo::server::api {
namespace {

Json model_card(const ListingPtr& listing, std::span<const Library::Status> loaded,
                const Settings& settings) {
  const auto status = std::ranges::find(loaded, listing, &Library::Status::listing);
  Json card{{"id", listing->name},
            {"object", "model"},
            {"created", listing->summary.modified},
            {"owned_by", "octavo"},
            {"status", status == loaded.end() ? "unloaded" : "loaded"},
            {"aliases", listing->aliases},
            {"tags", settings.tags},
            {"sees", listing->summary.sees},
            {"generates", listing->summary.generates},
            // The rest is for Anthropic's clients.
            {"type", "model"},
            {"display_name", listing->name},
            {"created_at", fmt::format("{:%FT%TZ}", fmt::gmtime(listing->summary.modified))},
            {"lifecycle", "active"}};
  if (status != loaded.end())
    card.update({{"max_model_len", status->context}, {"max_input_tokens", status->context - 1}});
  return card;
}

}  // namespace

Work list_model_cards(Body& /*body*/, const Models& models) {
  const std::vector<Library::Status> loaded = models.library.loaded();
  Json cards = Json::array();
  for (const ListingPtr& listing : models.catalog.all()) {
    const Json card = cards.emplace_back(model_card(listing, loaded, models.settings));
    for (const auto& adapter : listing->options.adapters) {
      const std::string name = base::printable(adapter.first);
      cards.emplace_back(card).update(
          {{"id", name}, {"display_name", name}, {"parent", listing->name}, {"aliases", Json::array()}});
    }
  }
  return immediate_response({{"object", "list"},
                             {"data", cards},
                             {"has_more", false},
                             {"first_id", cards.empty() ? Json() : cards.front()["id"]},
                             {"last_id", cards.empty() ? Json() : cards.back()["id"]}});
}

Work one_model_card(Body& body, const Models& models) {
  return immediate_response(
      model_card(models.catalog.require(model_name(body)), models.library.loaded(), models.settings));
}

}  // namespace octavo::server::api
