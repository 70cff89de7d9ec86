"""A CONNECT and SOCKS5 proxy on the loopback port given. It prints each host asked for, and connects to loopback."""

import asyncio
import sys


async def copy(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
        await writer.drain()
    writer.close()


async def serve(reader, writer):
    if await reader.readexactly(1) == b"\x05":
        await reader.readexactly((await reader.readexactly(1))[0])
        writer.write(b"\x05\x00")
        host = (await reader.readexactly((await reader.readexactly(5))[4])).decode()
        port = int.from_bytes(await reader.readexactly(2))
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
    else:
        host, port = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode().split(":")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    print(host, flush=True)
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(port))
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


async def main():
    await (await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))).serve_forever()


asyncio.run(main())
