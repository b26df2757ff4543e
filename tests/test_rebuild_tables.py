"""tools/rebuild_tables.py on synthetic sources. Every call names its source, so no public address is fetched."""

import gzip
import runpy
import tarfile
import threading
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pandas as pd
import pytest
import rdata

main = runpy.run_path(str(Path(__file__).parent.parent / "tools/rebuild_tables.py"))["main"]

# The order that `default_rng(2015).permutation(10)` gives. The first seven are train.
ORDER = [4, 8, 7, 9, 2, 6, 3, 5, 1, 0]


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rebuild_table(name, source):
    """The lines of each file of the table."""
    main([name, "--source", source])
    lines_by_file = {}
    for file in Path("data", name).iterdir():
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        lines_by_file[file.name] = content.decode().split("\n")[:-1]
    return lines_by_file


def test_ieee_month_splits_at_whole_days_and_preserves_text():
    head = "TransactionID,isFraud,TransactionDT,TransactionAmt,ProductCD,card1,card4,card6,P_emaildomain,C1,C3,D1,D3"
    rest = "5.50,W,7,visa,debit,,1.0,0.0,3.0,"
    times = [86400, 25 * 86400 - 1, 25 * 86400, 27 * 86400 - 1, 27 * 86400, 36 * 86400 - 1, 36 * 86400]
    rows = [f"{number},1,{time},{rest},9.0" for number, time in enumerate(times)]
    Path("train_transaction.csv").write_text("\n".join([f"{head},V1", *rows]))
    Path("train_identity.csv").write_text("TransactionID,id_01,DeviceInfo\n1,-5.0,NA\n2,0.0,b\n5,,c\n6,0.0,d\n")
    assert rebuild_table("ieee-month", ".") == {
        "train_transaction.csv.gz": [head, f"0,1,86400,{rest}", f"1,1,2159999,{rest}"],
        "test_transaction.csv.gz": [head.replace("isFraud,", ""), f"4,2332800,{rest}", f"5,3110399,{rest}"],
        "train_identity.csv.gz": ["TransactionID,id_01,DeviceInfo", "1,-5.0,NA"],
        "test_identity.csv.gz": ["TransactionID,id-01,DeviceInfo", "5,,c"],
    }


def test_beeline_head():
    lines = ["x0,x1,y", *(f"00{row}e5,0.500,1" for row in range(12))]
    Path("train.csv").write_text("\n".join(lines))
    assert rebuild_table("beeline-head", ".") == {"train.csv": lines[:11]}


def test_adult_age():
    ages = [17, 18, 24, 25, 35, 44, 45, 55, 64, 65]
    bands = [0, 1, 1, 2, 3, 3, 4, 5, 5, 6]
    rows = [f"{age}, ?, 77516, a b, 9, c, d, e, f, g, 0, 0, {row}, ?, <=50K" for row, age in enumerate(ages)]
    with zipfile.ZipFile("adult.zip", "w") as archive:
        archive.writestr("adult.test", "|1x3 Cross validator\n" + ".\n".join(rows[6:]) + ".\n\n")
        archive.writestr("adult.data", "\n".join(rows[:6]) + "\n\n")
    files = rebuild_table("adult-age", "adult.zip")
    rest = "a b,9,c,d,e,f,g,0,0"
    assert files["train.csv.gz"][1:] == [f",{rest},{row},,{bands[row]}" for row in ORDER[:7]]
    assert files["test.csv.gz"][1:] == [f"{key},,{rest},{row}," for key, row in enumerate(ORDER[7:])]
    assert files["labels.csv.gz"] == ["ID,y", *(f"{key},{bands[row]}" for key, row in enumerate(ORDER[7:]))]


@pytest.mark.parametrize("numbers", ["Int32", "float64"])
def test_survey_age(numbers):
    codes = dict.fromkeys(["Occupation", "Dual_Income", "Status", "Home_Type", "Ethnic", "Language"], 3)
    people = pd.DataFrame({"Income": range(10), "Sex": 2, "Marital": None, "Age": 7, "Edu": None, **codes})
    rdata.write_rda("marketing.RData", {"marketing": people.astype(numbers)})
    with tarfile.open("package.tar.gz", "w:gz") as package:
        package.add("marketing.RData", "ElemStatLearn/data/marketing.RData")
    assert rebuild_table("survey-age", "package.tar.gz")["train.csv.gz"] == [
        f"Income,Sex,Marital,Edu,{','.join(codes)},y",
        *(f"{row},c2,,,c3,c3,c3,c3,c3,c3,6" for row in ORDER[:7]),
    ]


def test_hotels_from_url(monkeypatch):
    Path("hotels.csv").write_text(
        "hotel,is_canceled,arrival_date_year,arrival_date_month,arrival_date_week_number,arrival_date_day_of_month,"
        "agent,assigned_room_type,required_car_parking_spaces,reservation_status,reservation_status_date\n"
        "a,1,2017,March,9,1,NULL,A,0,x,x\n"
        "b,0,2017,February,9,28,NA,A,0,x,x\n"
        "c,1,2017,February,9,28,1,A,0,x,x\n"
        "d,0,2016,December,49,2,2,A,0,x,x\n"
    )
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        files = rebuild_table("hotels", f"http://127.0.0.1:{server.server_port}/hotels.csv")
    assert files == {  # the shuffle of four rows is c, d, b, a
        "train.csv.gz": [
            "booking,arrival_date,hotel,is_canceled,agent",
            "1,2016-12-02,d,0,2",
            "2,2017-02-28,c,1,1",
            "3,2017-02-28,b,0,NA",
        ],
        "test.csv.gz": ["booking,arrival_date,hotel,agent", "4,2017-03-01,a,NULL"],
        "labels.csv.gz": ["booking,is_canceled", "4,1"],
    }


def test_existing_table_is_not_replaced():
    Path("data/hotels").mkdir(parents=True)
    with pytest.raises(SystemExit, match="exists"):
        rebuild_table("hotels", "hotels.csv")


@pytest.mark.parametrize("name", ["ieee-month", "beeline-head", "adult-age", "survey-age", "hotels"])
@pytest.mark.parametrize("source", ["page.html", "absent"])
def test_a_wrong_source_gives_a_message_and_no_table(name, source):
    Path("page.html").write_text("<html>\n</html>")
    with pytest.raises(SystemExit, match=f"Cannot rebuild {name} from {source}"):
        rebuild_table(name, source)
    assert not Path("data").exists()
