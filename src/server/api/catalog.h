#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "base/clock.h"
#include "octavo/hub.h"
#include "server/api/prompt_history.h"
#include "server/settings.h"

namespace octavo::server::api {

// A model that the server offers, whether or not it is loaded.
struct Listing {
  std::string adapter_named(std::string_view name) const;  // Empty if it has none of that name.

  std::string name;    // For clients.
  std::string source;  // For the Engine. It may be a private path.
  std::vector<std::string> aliases;
  Options options;
  ModelSummary summary;
  mutable PromptHistory history;
};

using ListingPtr = std::shared_ptr<const Listing>;

// The models that requests may name. A request's text is only ever compared with their names, so it cannot
// open a path. Any thread may call it, and a call may read the disk.
class Catalog {
 public:
  explicit Catalog(const Settings& settings);  // Downloads and checks the models that are named by flags.

  std::vector<ListingPtr> all();

  // Ignores letter case and a tag of ":latest", and takes a name without its "org/" if that is unambiguous.
  // If the server has a single model, every name means it. Null if there is no such model.
  ListingPtr find(const std::string& name);
  ListingPtr require(const std::string& name);  // Throws a 404 instead.

  bool may_pull(const std::string& name) const;
  // Downloads a hub model, and offers it from now on. It is slow, and holds no other call up.
  ListingPtr pull(const std::string& name, const DownloadCallback& on_download);

 private:
  struct Found {
    LocalModel model;
    ListingPtr listing;  // Null if Octavo cannot run it.
  };

  ListingPtr make_listing(const NamedModel& model) const;
  void scan();
  std::vector<ListingPtr> listed() const;

  const Settings& settings_;
  std::mutex mutex_;
  std::vector<ListingPtr> named_;       // By flags, or by requests that pulled them.
  std::map<std::string, Found> found_;  // For --all-models, by name.
  base::Clock::time_point scanned_;
};

}  // namespace octavo::server::api
