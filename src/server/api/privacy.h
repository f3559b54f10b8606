#pragma once

#include "octavo/generation.h"
#include "server/api/field.h"

namespace octavo::server::api {

// Who sent a request, and what may be kept of it.
struct Privacy {
  // A salt that obeys all three fields, for work that has no shared part and is never written to disk.
  std::string whole_salt() const;

  std::string caller;  // A digest of the API key and the user's ids. It is empty if there are none.
  std::string salt;
  Retention retention = Retention::disk;
};

Privacy read_privacy(Body& body);

}  // namespace octavo::server::api
