"""The coroutines of a Stream."""

import asyncio
from typing import Any

# Waiting on another thread would cost a small model's token 4%. Looking this often costs less, needs no
# thread for each stream, and lets a cancelled task lose no item.
POLL_SECONDS = 0.01


async def next_item(stream: Any) -> object:
    await asyncio.sleep(0)
    while not stream._is_ready():
        await asyncio.sleep(POLL_SECONDS)
    try:
        return next(stream)
    except StopIteration:
        raise StopAsyncIteration from None


async def enter(stream: object) -> object:
    return stream


async def leave(stream: Any) -> None:
    await asyncio.to_thread(stream.close)
