#pragma once

#include <atomic>
#include <list>

#include "base/fail.h"
#include "conversions.h"

// Who keeps a model loaded, and who may cancel its calls. The GIL guards all of it.
namespace octavo::python {

// A stop source that also follows other tokens. A call lasts no longer than its LinkedStop.
class LinkedStop {
 public:
  LinkedStop(std::initializer_list<std::stop_token> followed) {
    for (const std::stop_token& token : followed)
      links_.emplace_back(token, [this] { source.request_stop(); });
  }

  std::stop_source source;

 private:
  std::list<std::stop_callback<std::function<void()>>> links_;
};

// Cancels the calls that are running, and no later ones.
class Canceller {
 public:
  std::stop_token token() const { return source_.get_token(); }
  void cancel() { std::exchange(source_, {}).request_stop(); }

 private:
  std::stop_source source_;
};

// What an Engine shares with the objects that were made from it.
class Model {
 public:
  explicit Model(Engine engine);

  const Engine& engine() const;  // It throws once the model is closed.

  // Keeps an object until the model is closed, or until the result is gone.
  using Slot = std::shared_ptr<std::shared_ptr<void>>;
  Slot keep(std::shared_ptr<void> object);

  // A running call holds what it uses, so the memory goes when the last of those has ended.
  void close();

  // Replaces `cancel` with a token that `canceller` and `other` also stop.
  std::shared_ptr<LinkedStop> link(std::stop_token& cancel, const std::stop_token& other = {}) const;

  Canceller canceller;
  const std::size_t hidden_size;

 private:
  std::optional<Engine> engine_;
  std::vector<std::weak_ptr<std::shared_ptr<void>>> slots_;
};

// An object that one thread or stream can hold at a time. A second user gets an error rather than a wait,
// since an open stream may hold it indefinitely.
template <class Object>
class Guarded {
 public:
  // `name` is for messages.
  Guarded(std::shared_ptr<Model> model, Object object, const char* name)
      : model_(std::move(model)),
        slot_(model_->keep(std::make_shared<State>(std::move(object)))),
        name_(name) {}

  const std::shared_ptr<Model>& model() const { return model_; }

  // Destroying the last copy of the result releases the object. That needs no GIL.
  std::shared_ptr<Object> hold() const {
    const std::shared_ptr<State> state = std::static_pointer_cast<State>(*slot_);
    if (!state) fail(ErrorKind::invalid_argument, "the {} or its engine is closed; make another", name_);
    if (state->is_held.exchange(true)) {
      fail(ErrorKind::invalid_argument,
           "the {} is in use by another thread or an open stream; wait for that, close it, or use a fork",
           name_);
    }
    return {&state->object, [state](Object*) { state->is_held = false; }};
  }

  template <class Work>
  auto with(const Work& work) const {
    const std::shared_ptr<Object> held = hold();
    return without_gil([&] { return work(*held); });
  }

  void close() {
    canceller.cancel();
    slot_->reset();
  }

  Canceller canceller;

 private:
  struct State {
    explicit State(Object own) : object(std::move(own)) {}
    Object object;
    std::atomic<bool> is_held = false;
  };

  std::shared_ptr<Model> model_;
  Model::Slot slot_;
  const char* name_;
};

// Gives a class `close`, `cancel` and the two methods of a context manager.
template <class Class, class Close, class CancelCalls>
void bind_lifetime(Class& type, const Close& close, const CancelCalls& cancel) {
  using Self = typename Class::Type;
  type.def("close", [close](Self& self) { std::invoke(close, self); })
      .def("cancel", [cancel](Self& self) { std::invoke(cancel, self); })
      .def("__enter__", [](nb::handle self) { return self; })
      .def("__exit__", [close](Self& self, const nb::args&) { std::invoke(close, self); });
}

}  // namespace octavo::python
