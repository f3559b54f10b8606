#pragma once

#include "server/api/task.h"

namespace octavo::server::api {

// A Writer for protocols that stream one answer as a list of content blocks, each with an opening event,
// deltas and a closing event.
class BlockWriter : public Writer {
 public:
  void update(Call& call, int /*choice*/, std::span<const reply::Part> parts,
              std::span<const ScoredToken> /*tokens*/) final {
    for (const reply::Part& part : parts) {
      if (open_ && open_->kind != part.kind) close_block(call);
      if (!open_)
        open(call, index_, open_.emplace(reply::Part{part.kind, "", {part.call.id, part.call.name}}));
      open_->text += part.text;
      open_->call.arguments += part.call.arguments;
      add_delta(call, index_, part);
      // A tool call arrives as one complete part.
      if (part.kind == reply::Part::Kind::call) close_block(call);
    }
  }

  void end(Call& call, std::span<const Choice> choices) final {
    if (open_) close_block(call);
    end_answer(call, choices.front());
  }

 protected:
  virtual void open(Call& call, int index, const reply::Part& empty) = 0;
  virtual void add_delta(Call& call, int index, const reply::Part& addition) = 0;
  virtual void close(Call& call, int index, const reply::Part& whole) = 0;
  virtual void end_answer(Call& call, const Choice& choice) = 0;

 private:
  void close_block(Call& call) {
    close(call, index_++, *open_);
    open_.reset();
  }

  int index_ = 0;
  std::optional<reply::Part> open_;
};

}  // namespace octavo::server::api
