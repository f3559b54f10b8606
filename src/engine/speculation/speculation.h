#pragma once

#include <functional>
#include <memory>

#include "draft/tuner.h"
#include "engine/schedule/bookkeeping.h"

namespace octavo::engine {

// What the drafter of one answer works on. It runs on the thread that is stepping, without the lock.
struct DraftContext {
  cache::KvSequence& sequence;
  Bookkeeping& books;
  int max_length;  // The most slots that the sequence may have.
};

// Makes the drafter of one answer. Any thread may call it.
using MakeDrafter = std::function<std::unique_ptr<draft::Drafter>(const DraftContext&)>;

// What all the speculating answers of an engine share. Only the thread that is stepping uses the tuner.
struct Speculation {
  MakeDrafter make_drafter;
  draft::Tuner tuner;
};

}  // namespace octavo::engine
