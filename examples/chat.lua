-- The chat of chat.c, through LuaJIT's foreign interface, with no code of its own in C.
--
--   LD_LIBRARY_PATH=build luajit examples/chat.lua MODEL

local ffi = require("ffi")

-- A program declares only what it uses. The struct of an event may have more fields than these.
ffi.cdef([[
typedef struct octavo_error octavo_error;
typedef struct { const char *key, *value; } octavo_setting;
typedef struct { int kind; const char* text; size_t text_size; } octavo_event;
typedef struct {
  size_t size;
  const octavo_setting* settings;
  const void* cancel;
  void* user;
  void* on_progress;
  void (*on_event)(void* user, const octavo_event* event);
} octavo_request;

const char* octavo_error_message(const octavo_error* error);
octavo_error* octavo_engine_open(const char* model, const void* options, void** engine);
octavo_error* octavo_chat_new(void* engine, const void* options, void** chat);
octavo_error* octavo_chat_send(void* chat, const char* text, const octavo_request* request, void** reply);
void octavo_answer_free(void* answer);
void octavo_chat_free(void* chat);
void octavo_engine_free(void* engine);
]])
local octavo = ffi.load("octavo")
local TEXT_EVENT = 0

local function check(failure)
  if failure == nil then return end
  io.stderr:write(ffi.string(octavo.octavo_error_message(failure)), "\n")
  os.exit(1)
end

jit.off() -- LuaJIT allows a callback only from a call that it has not compiled.

local engine, chat, reply = ffi.new("void*[1]"), ffi.new("void*[1]"), ffi.new("void*[1]")
check(octavo.octavo_engine_open(arg[1], nil, engine))
check(octavo.octavo_chat_new(engine[0], nil, chat))

local settings = ffi.new("octavo_setting[2]", { { "temperature", "0" }, {} })
local request = ffi.new("octavo_request", { size = ffi.sizeof("octavo_request"), settings = settings })
request.on_event = function(_, event)
  local stream = event.kind == TEXT_EVENT and io.stdout or io.stderr
  stream:write(ffi.string(event.text, event.text_size))
  stream:flush()
end

for line in io.lines() do
  check(octavo.octavo_chat_send(chat[0], line, request, reply))
  octavo.octavo_answer_free(reply[0])
  print()
end
octavo.octavo_chat_free(chat[0])
octavo.octavo_engine_free(engine[0])
