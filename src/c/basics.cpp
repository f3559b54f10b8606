// Errors, cancelling, and the other calls that need no model.

#include "c/boundary.h"

struct octavo_error {  // NOLINT(readability-identifier-naming)
  octavo_code code;
  const char* message;
};

namespace octavo::c {
namespace {

static_assert(static_cast<int>(ErrorKind::cancelled) + 1 == OCTAVO_CANCELLED, "the codes follow the kinds");

constexpr octavo_error kOutOfMemory{OCTAVO_OUT_OF_MEMORY,
                                    "out of memory; use a smaller model, or a lower cache_memory"};

octavo_error* make_error(octavo_code code, std::string_view message) {
  std::unique_ptr<char, decltype(&std::free)> text(copy_for_caller<char>(message), std::free);
  return new octavo_error{code, text.release()};
}

}  // namespace

octavo_error* error_of_current_exception() noexcept try {
  try {
    throw;
  } catch (const Error& error) {
    return make_error(static_cast<octavo_code>(static_cast<int>(error.kind()) + 1), error.what());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::filesystem::filesystem_error& error) {
    return make_error(OCTAVO_IO, error.what());
  } catch (const std::exception& error) {
    return make_error(OCTAVO_INTERNAL, error.what());
  } catch (...) {
    return make_error(OCTAVO_INTERNAL, "a callback threw an exception; catch it there");
  }
} catch (...) {
  return const_cast<octavo_error*>(&kOutOfMemory);
}

}  // namespace octavo::c

const char* octavo_version() { return OCTAVO_VERSION; }

void octavo_free(void* memory) { std::free(memory); }

octavo_code octavo_error_code(const octavo_error* error) {
  return error == nullptr ? OCTAVO_OK : error->code;
}

const char* octavo_error_message(const octavo_error* error) { return error == nullptr ? "" : error->message; }

void octavo_error_free(octavo_error* error) {
  if (error == nullptr || error == &octavo::c::kOutOfMemory) return;
  std::free(const_cast<char*>(error->message));
  delete error;
}

octavo_error* octavo_cancel_new(octavo_cancel** cancel) {
  return octavo::c::returning(cancel, "cancel", [] { return new octavo_cancel; });
}

void octavo_cancel_request(octavo_cancel* cancel) {
  if (cancel != nullptr) cancel->source.request_stop();
}

void octavo_cancel_free(octavo_cancel* cancel) { delete cancel; }
