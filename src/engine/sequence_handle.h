#pragma once

#include <memory>

#include "engine/runtime.h"

namespace octavo::engine {

// Owns a sequence in a runtime's cache. While no job is queued for it, its owner may use the tokens freely.
// Everything else in it needs the lock, because other threads may preempt it.
class SequenceHandle {
 public:
  explicit SequenceHandle(std::shared_ptr<Runtime> runtime)
      : runtime_(std::move(runtime)), id_(runtime_->lock().scheduler.add_sequence()) {
    id_->adapter = runtime_->adapters().find("");
  }
  SequenceHandle(const SequenceHandle&) = delete;
  SequenceHandle& operator=(const SequenceHandle&) = delete;
  ~SequenceHandle() { runtime_->lock().scheduler.remove_sequence(id_); }

  Runtime& runtime() const { return *runtime_; }
  Scheduler::SequenceId id() const { return id_; }
  cache::KvSequence& sequence() const { return *id_; }

 private:
  std::shared_ptr<Runtime> runtime_;
  Scheduler::SequenceId id_;
};

// Sets one of a sequence's flags for as long as it lives. It takes the lock to do so.
class ScopedFlag {
 public:
  ScopedFlag(const SequenceHandle& handle, bool cache::KvSequence::*flag) : handle_(handle), flag_(flag) {
    set(true);
  }
  ScopedFlag(const ScopedFlag&) = delete;
  ScopedFlag& operator=(const ScopedFlag&) = delete;
  ~ScopedFlag() { set(false); }

 private:
  void set(bool value) const {
    const auto locked = handle_.runtime().lock();
    handle_.sequence().*flag_ = value;
  }

  const SequenceHandle& handle_;
  bool cache::KvSequence::*flag_;
};

}  // namespace octavo::engine
