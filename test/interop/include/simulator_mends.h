// Where the vendor's simulator departs from the vendor's code for A2 and A3 (test_pto_isa.py says how), these follow
// the latter, so that the kernels which use such an instruction can run.
#pragma once

namespace replaced {

template <typename Tile> auto& At(Tile& tile, unsigned row, unsigned col) { return tile.data()[row * Tile::Cols + col]; }

template <typename Tile> auto Other(Tile& tile, unsigned row, unsigned col) {
    if constexpr (pto::is_tile_data_v<Tile>) return At(tile, row, col);
    else return tile;
}

template <typename Mask, typename Tile, typename Second> void Compare(Mask& mask, Tile& a, Second b, pto::CmpMode mode) {
    using enum pto::CmpMode;
    for (unsigned row = 0; row < a.GetValidRow(); ++row) {
        for (unsigned col = 0; col < a.GetValidCol(); ++col) {
            const auto x = At(a, row, col), y = Other(b, row, col);
            const bool holds = mode == EQ ? x == y : mode == NE ? x != y : mode == LT ? x < y
                             : mode == LE ? x <= y : mode == GT ? x > y : x >= y;
            uint8_t& byte = At(mask, row, col / 8);
            byte = (byte & ~(1 << col % 8)) | holds << col % 8;
        }
    }
}

template <typename Tile, typename Mask, typename Second> void Select(Tile& dst, Mask& mask, Tile& a, Second b) {
    for (unsigned row = 0; row < dst.GetValidRow(); ++row) {
        for (unsigned col = 0; col < dst.GetValidCol(); ++col) {
            At(dst, row, col) = At(mask, row, col / 8) >> col % 8 & 1 ? At(a, row, col) : Other(b, row, col);
        }
    }
}

template <typename Tile, typename Global> void Load(Tile& tile, Global& source) {
    if (Tile::Loc != pto::TileType::Vec) return void(pto::TLOAD(tile, source));
    const std::vector<typename Tile::DType> before(tile.data(), tile.data() + Tile::Numel);
    pto::TLOAD(tile, source);
    for (unsigned row = 0; row < Tile::Rows; ++row) {
        for (unsigned col = 0; col < Tile::Cols; ++col) {
            const unsigned at = row * Tile::RowStride + col * Tile::ColStride;
            if (row >= tile.GetValidRow() || col >= tile.GetValidCol()) tile.data()[at] = before[at];
        }
    }
}

// The vendor's code sorts each run, with positions for indices. The indices then take their places, as bits.
template <typename Records, typename Scores, typename Indices> void Sort(Records& dst, Scores& scores, Indices& indices) {
    using Score = typename Scores::DType;
    constexpr int kRun = 32, kColumns = 8 / sizeof(Score);
    pto::Tile<pto::TileType::Vec, Score, 1, kRun * kColumns> records;
    pto::Tile<pto::TileType::Vec, Score, 1, kRun> run;
    pto::Tile<pto::TileType::Vec, uint32_t, 1, kRun> positions;
    alignas(32) Score floats[kRun * (kColumns + 1)];
    alignas(32) uint32_t integers[kRun];
    records.data() = floats, run.data() = floats + kRun * kColumns, positions.data() = integers;
    for (unsigned start = 0; start < scores.GetValidCol(); start += kRun) {
        for (int at = 0; at < kRun; ++at) run.data()[at] = scores.data()[start + at], positions.data()[at] = at;
        pto::TSORT32(records, run, positions);
        for (int at = 0; at < kRun; ++at) {
            Score* record = &dst.data()[(start + at) * kColumns];
            memcpy(record, &records.data()[at * kColumns], 4);
            memcpy(record + kColumns / 2, &indices.data()[start + int(records.data()[at * kColumns + kColumns / 2])], 4);
        }
    }
}

}  // namespace replaced

#define TLOAD replaced::Load
#define TSORT32 replaced::Sort

#ifndef ISA_HOST_VENDORS_MASKS
#define TCMP(mask, a, b, mode) replaced::Compare(mask, a, b, mode)
#define TCMPS(mask, a, b, mode) replaced::Compare(mask, a, b, mode)
#define TSEL(dst, mask, a, b, scratch) replaced::Select(dst, mask, a, b)
#define TSELS(dst, mask, a, scratch, b) replaced::Select(dst, mask, a, b)
#endif
