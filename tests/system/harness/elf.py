"""Just enough of ELF64 to find a program's entry point and to damage its sections."""

import struct
from dataclasses import dataclass
from pathlib import Path

SHF_COMPRESSED = 0x800
ELFCOMPRESS_ZLIB = 1
ELFCOMPRESS_ZSTD = 2
SECTION_HEADER_BYTES = 64


@dataclass(frozen=True)
class Section:
    header_offset: int
    flags: int
    address: int
    offset: int
    size: int


class Elf:
    def __init__(self, path: Path) -> None:
        self.data = bytearray(path.read_bytes())
        self.entry, _, self.section_table = struct.unpack_from("<3Q", self.data, 0x18)
        count, names_index = struct.unpack_from("<2H", self.data, 0x3C)
        starts = [self.section_table + i * SECTION_HEADER_BYTES for i in range(count)]
        headers = [struct.unpack_from("<I4x4Q", self.data, start) for start in starts]
        self.sections = {}
        for start, (name, *fields) in zip(starts, headers):
            name += headers[names_index][3]
            text = self.data[name : self.data.index(0, name)].decode()
            self.sections[text] = Section(start, *fields)

    def read(self, name: str) -> bytes:
        section = self.sections[name]
        return bytes(self.data[section.offset : section.offset + section.size])

    @property
    def build_id(self) -> str:
        return self.read(".note.gnu.build-id")[16:].hex()

    def replace(self, name: str, content: bytes, flags: int = 0) -> None:
        """For sections that are not loaded: the new content goes to the end of the file."""
        start = self.sections[name].header_offset
        self.data += bytes(-len(self.data) % 8)
        struct.pack_into("<Q", self.data, start + 8, flags)
        struct.pack_into("<2Q", self.data, start + 24, len(self.data), len(content))
        self.data += content

    def replace_compressed(self, name: str, stream: bytes, inflated_bytes: int) -> None:
        header = struct.pack("<I4x2Q", ELFCOMPRESS_ZLIB, inflated_bytes, 1)
        self.replace(name, header + stream, SHF_COMPRESSED)

    def write(self, path: Path) -> Path:
        path.write_bytes(self.data)
        path.chmod(0o755)
        return path
