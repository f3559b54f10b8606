#include "server/api/catalog.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "base/nearest.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "formats/hub/name.h"
#include "server/refusal.h"

namespace octavo::server::api {
namespace {

constexpr double kRescanMs = 5000;  // A model that another program has replaced is noticed after this time.

std::string comparable(std::string_view name) {
  constexpr std::string_view kDefaultTag = ":latest";
  std::string lower = base::ascii_lower(name);
  if (lower.ends_with(kDefaultTag)) lower.resize(lower.size() - kDefaultTag.size());
  const std::optional<hub::Name> on_hub = hub::parse_name(lower);
  return on_hub ? on_hub->text() : lower;
}

ListingPtr match_name(std::span<const ListingPtr> listings, std::string_view name) {
  const std::string wanted = comparable(name);
  std::vector<ListingPtr> partial;
  for (const ListingPtr& listing : listings) {
    const std::string known = comparable(listing->name);
    if (known == wanted || std::ranges::count(listing->aliases, wanted, comparable) > 0 ||
        !listing->adapter_named(name).empty())
      return listing;
    const std::string repo = known.substr(0, known.find(':'));
    if (known.ends_with("/" + wanted) || repo.ends_with("/" + wanted) ||
        (repo == wanted && repo.find('/') != repo.npos))
      partial.push_back(listing);
  }
  return partial.size() == 1 ? partial.front() : nullptr;
}

}  // namespace

std::string Listing::adapter_named(std::string_view name) const {
  for (const auto& adapter : options.adapters) {
    if (comparable(adapter.first) == comparable(name)) return adapter.first;
  }
  return "";
}

Catalog::Catalog(const Settings& settings) : settings_(settings) {
  const Options& options = settings.options;
  if (settings.models.empty() &&
      (!options.adapters.empty() || options.values.contains("lora") || options.values.contains("mmproj")))
    fail(ErrorKind::invalid_argument, "--lora and --mmproj belong to the first model; name one with -m");
  for (const NamedModel& model : settings.models) {
    const auto has_its_name = [&](const ListingPtr& other) {
      return comparable(other->name) == comparable(model.name);
    };
    if (std::ranges::any_of(named_, has_its_name)) {
      fail(ErrorKind::invalid_argument, "two models are called {}; give one another name, as in -m NAME={}",
           base::printable(model.name), base::printable(model.source));
    }
    named_.push_back(make_listing(model));
  }
  scan();
}

ListingPtr Catalog::make_listing(const NamedModel& model) const {
  auto listing = std::make_shared<Listing>();
  listing->options = settings_.options;
  if (settings_.models.empty() || model.name != settings_.models.front().name) {
    // These belong to the first model alone.
    listing->options.adapters.clear();
    for (const char* key : {"lora", "mmproj"}) listing->options.values.erase(key);
  }
  if (settings_.options.adapters.contains(model.name))
    fail(ErrorKind::invalid_argument, "a model and an adapter are both called {}; give one another name",
         base::printable(model.name));
  Options options = listing->options;
  options.on_warning = {};  // Loading gives them.
  listing->name = base::printable(model.name, std::string::npos);
  listing->source = model.source;
  for (const std::string& alias : model.aliases) listing->aliases.push_back(base::printable(alias));
  listing->summary = summarise_model(model.source, options);
  if (!listing->summary.sees && settings_.has_several_models())
    listing->options.values.erase("picture_tokens");
  return listing;
}

void Catalog::scan() {
  if (!settings_.all_models) return;
  std::map<std::string, Found> found;
  for (const LocalModel& model : find_local_models()) {
    if (const auto known = found_.find(model.name); known != found_.end() && known->second.model == model) {
      found.insert(*known);
      continue;
    }
    Found& entry = found[model.name] = {model};
    try {
      entry.listing = make_listing({model.name, model.source});
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::invalid_argument) throw;  // It is the flags that are wrong.
      settings_.log(fmt::format("{} is not offered: {}", base::printable(model.name), error.what()));
    }
  }
  found_ = std::move(found);
  scanned_ = base::Clock::now();
}

std::vector<ListingPtr> Catalog::listed() const {
  std::vector<ListingPtr> listings = named_;
  for (const auto& [name, found] : found_) {
    const auto is_same = [&name = name](const ListingPtr& other) {
      return comparable(other->name) == comparable(name);
    };
    if (found.listing && std::ranges::none_of(named_, is_same)) listings.push_back(found.listing);
  }
  return listings;
}

std::vector<ListingPtr> Catalog::all() {
  const std::lock_guard guard(mutex_);
  scan();
  return listed();
}

ListingPtr Catalog::find(const std::string& name) {
  const std::lock_guard guard(mutex_);
  if (!settings_.has_several_models()) return named_.front();
  if (ListingPtr known = match_name(listed(), name); known && base::milliseconds_since(scanned_) < kRescanMs)
    return known;
  scan();
  return match_name(listed(), name);
}

ListingPtr Catalog::require(const std::string& name) {
  if (ListingPtr listing = find(name)) return listing;
  const std::vector<ListingPtr> listings = all();
  std::vector<std::string_view> names(listings.size());
  std::ranges::transform(listings, names.begin(), &Listing::name);
  throw Refusal(404,
                fmt::format("{}; {}",
                            name.empty() ? "the request names no model"
                                         : fmt::format("model '{}' not found", base::printable(name)),
                            base::suggestion(name, names, "/v1/models lists those that the server has")),
                "model", "model_not_found");
}

bool Catalog::may_pull(const std::string& name) const {
  return settings_.allow_pull && hub::parse_name(name);
}

ListingPtr Catalog::pull(const std::string& name, const DownloadCallback& on_download) {
  hub::Name on_hub = hub::require_name(name);
  if (on_hub.quant == "latest") on_hub.quant.clear();  // Ollama's clients add that tag.
  settings_.log("pulling " + base::printable(on_hub.text()));
  ListingPtr listing = make_listing({on_hub.text(), pull_model(on_hub.text(), on_download).string()});
  const std::lock_guard guard(mutex_);
  const auto same = std::ranges::find(named_, listing->name, &Listing::name);
  return same != named_.end() ? *same : named_.emplace_back(std::move(listing));
}

}  // namespace octavo::server::api
