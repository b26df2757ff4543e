"""The columns of the 1st place's 263 features. The baselines import nothing of podium's."""


def name_columns(prefix: str, *numbers: int) -> list[str]:
    return [f"{prefix}{number:02}" if prefix == "id_" else f"{prefix}{number}" for number in numbers]


ID = "TransactionID"
TIME = "TransactionDT"
AMOUNT = "TransactionAmt"
KEPT_V = name_columns(
    "V",
    1, 3, 4, 6, 8, 11, 13, 14, 17, 20, 23, 26, 27, 30, 36, 37, 40, 41, 44, 47, 48, 54, 56, 59, 62, 65, 67, 68, 70,
    76, 78, 80, 82, 86, 88, 89, 91, 107, 108, 111, 115, 117, 120, 121, 123, 124, 127, 129, 130, 136, 138, 139, 142,
    147, 156, 160, 162, 165, 166, 169, 171, 173, 175, 176, 178, 180, 182, 185, 187, 188, 198, 203, 205, 207, 209,
    210, 215, 218, 220, 221, 223, 224, 226, 228, 229, 234, 235, 238, 240, 250, 252, 253, 257, 258, 260, 261, 264,
    266, 267, 271, 274, 277, 281, 283, 284, 285, 286, 289, 291, 294, 296, 297, 301, 303, 305, 307, 309, 310, 314, 320,
)  # fmt: skip
COLUMNS = [
    *(ID, TIME, AMOUNT, "ProductCD", *name_columns("card", *range(1, 7)), "addr1", "addr2", "dist1", "dist2"),
    *("P_emaildomain", "R_emaildomain", *name_columns("C", *range(1, 15)), *name_columns("D", *range(1, 16))),
    *(*name_columns("M", *range(1, 10)), *KEPT_V),
]
TEXT = [
    *("ProductCD", "card4", "card6", "P_emaildomain", "R_emaildomain", *name_columns("M", *range(1, 10))),
    *(*name_columns("id_", 12, 15, 16, 23, 27, 28, 29, 30, 31, *range(33, 39)), "DeviceType", "DeviceInfo"),
]
DATED = name_columns("D", 4, 6, 7, 8, *range(10, 16))
KEYS = ["card1", "card1_addr1", "card1_addr1_P_emaildomain"]
FREQUENT = ["addr1", "card2", "card3", "P_emaildomain", *KEYS, "uid"]
_MEAN_AND_STD_COLUMNS = [AMOUNT, "D4", "D9", "D10", "D15"]
STATISTICS = {
    key: [(name, statistic) for name in (AMOUNT, "D9", "D11") for statistic in ("mean", "std")] for key in KEYS
} | {
    "uid": [
        (name, "mean")
        for name in (*_MEAN_AND_STD_COLUMNS, *name_columns("C", 1, 2, *range(4, 15)), *name_columns("M", *range(1, 10)))
    ]
    + [(name, "std") for name in (*_MEAN_AND_STD_COLUMNS, "C14")]
}
COUNTED = ["P_emaildomain", "dist1", "DT_M", "id_02", "cents", "C13", *name_columns("V", 314, 127, 136, 309, 307, 320)]
EXCLUDED = [
    *(TIME, "DT_M", "uid", *name_columns("D", 6, 7, 8, 9, 12, 13, 14), "C3", "M5", "card4"),
    *name_columns("id_", 7, 8, 14, *range(21, 28), 30, 32, 33, 34),
]
