#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "backend/batch.h"
#include "base/digest.h"
#include "base/thread_pool.h"

namespace octavo::backend {

// Layers whose KV must be kept equally long. A page has one part for each group.
struct LayerGroup {
  std::string name;
  int layers = 0;
  std::string element_type;
  std::size_t page_bytes = 0;
  int window = 0;  // If not 0, no row sees further back than this, and older parts can be discarded.
};

struct Layout {
  std::size_t page_bytes() const {
    std::size_t bytes = 0;
    for (const LayerGroup& group : groups) bytes += group.page_bytes;
    return bytes;
  }
  std::size_t slot_bytes() const { return page_bytes() / page_tokens; }

  int page_tokens = 0;             // With sparse attention, this is also the size of its blocks.
  std::vector<LayerGroup> groups;  // Only the last may have a window.
  std::string backend;
  std::string device;            // The CPU backend gives its instruction set.
  std::string weights;           // The precision in which the backend holds the weights.
  std::size_t weight_bytes = 0;  // In that precision.
  std::string sparse;  // Every setting that sparse attention's results depend on, or empty if it is off.
  int recurrent_layers = 0;
  std::size_t state_bytes = 0;  // Of all those layers together.
};

using cache::SlotCopy;

// The pages of a running request, whether or not it has rows in the next batch.
struct Holding {
  PageTable pages;
  int stored;   // The number of slots that hold KV. A page wholly past them is empty.
  bool starts;  // The request has not finished its prompt yet.
};

// By page and by state, whether its contents are needed. Those past the end are not.
struct InUse {
  std::vector<bool> pages, states;
};

// Runs a model and stores its KV cache. The caller decides which pages are in use. Calls must come one at a
// time, except where a function says otherwise, but they may come from different threads.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const Layout& layout() const = 0;

  // A hash of everything that the bits of the KV depend on, other than the tokens and sparse attention. It
  // may read all the weights. Any thread may call it at any time.
  virtual base::Digest fingerprint() const = 0;

  // The backend's own statistics, as a JSON object with the sections of Engine::info. Any thread may call it
  // at any time, and it never waits for a forward pass.
  virtual std::string report() const { return "{}"; }

  // The threads that the caller may use between passes, or null.
  virtual base::ThreadPool* pool() const { return nullptr; }

  // Makes pages 0 to count - 1 addressable. Call it once. Memory is committed when a page is written.
  virtual void reserve_pages(int count) = 0;

  // Called before each step, for a backend whose speed depends on where pages lie. It changes no page's id or
  // contents.
  virtual void arrange(std::span<const Holding> /*running*/) {}

  // Begins a forward pass over any number of segments and rows. It copies `batch`, but the memory that
  // `batch` points to must last until the pass ends. A pass allocates only if its batch is larger than all
  // before it.
  virtual void start(const Batch& batch) = 0;

  // Runs about one layer, and returns true once the pass is complete. Between two calls, the caller may use
  // the const functions, with read_page only on slots that the pass does not write. Any other call abandons
  // the pass. That leaves its outputs and the slots of its rows undefined, and harms no other slot.
  virtual bool advance() = 0;

  void forward(const Batch& batch) {
    start(batch);
    while (!advance()) {
    }
  }

  // Reads every source before it writes any destination.
  virtual void copy_slots(std::span<const SlotCopy> copies) = 0;

  // These transfer the first `slots` slots of a page, slot_bytes() each, in a form that does not depend on
  // the page's size.
  virtual void read_page(PageId page, int slots, std::span<std::byte> out) const = 0;
  virtual void write_page(PageId page, int slots, std::span<const std::byte> bytes) = 0;

  // These convert a slot that a float16 KV cache gave to this one's form. The size is 0 if the backend
  // cannot. Any thread may call them at any time.
  virtual std::size_t f16_slot_bytes() const { return 0; }
  virtual void convert_f16_slot(const std::byte* /*in*/, std::byte* /*out*/) const {}

  // Frees the memory of a page's part in the group that has a window.
  virtual void discard_window(PageId /*page*/) {}

  // Gives back to the system what it can of its working memory, and of the pages and states that are not in
  // use.
  virtual void trim(const InUse& /*in_use*/) {}

  // These are for a backend that compiles graphs for several lengths of the KV cache, here up to `tokens`.
  // The second compiles one such tier, and returns false if none was missing.
  virtual int count_missing_tiers(int /*tokens*/) const { return 0; }
  virtual bool compile_missing_tier(int /*tokens*/) { return false; }

  // The rest is for a model with recurrent layers. These are to its states as those above are to pages.
  virtual void reserve_states(int /*count*/) {}
  virtual void read_state(StateId /*state*/, std::span<std::byte> /*out*/) const {}
  virtual void write_state(StateId /*state*/, std::span<const std::byte> /*bytes*/) {}

  // Directly after a pass, takes a segment's `state.after` on through a branch of its candidates, given from
  // the root down by their offsets from the first candidate. It repeats only their recurrence.
  virtual void accept_candidates(std::size_t /*segment*/, std::span<const int> /*offsets*/) {}
};

}  // namespace octavo::backend
