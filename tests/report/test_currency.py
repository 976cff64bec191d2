import json
from dataclasses import replace

import pytest

import backtest
from backtest.report.blocks import PageTable


@pytest.mark.parametrize(("sign", "shown"), [("$", "$"), ("€", "€"), ("kr", "kr ")])
def test_every_amount_carries_the_files_sign(sign, shown, tape):
    tape = replace(tape, layout=replace(tape.layout, currency=sign))
    run = backtest.run("buy-all", tape, overrides={"account.starting_cash": 5000})
    comparison = backtest.compare(["buy-all"], tape)
    inspection = backtest.inspect(tape)
    assert run.summary["data"]["currency"] == inspection.summary["currency"] == sign
    assert f"From {shown}5,000 put in, the account had {shown}" in repr(run)
    for page in (run._page(), comparison._page(), inspection._page()):
        blocks = [*page.tables, *(block for part in page.sections for block in part.blocks)]
        drawn = [block.cells for block in blocks if isinstance(block, PageTable)]
        drawn += [chart.figure for chart in page.charts]
        text = json.dumps([page.answers, drawn], ensure_ascii=False)
        assert shown in text
        assert sign == "$" or not ("$" in text or "Dollars" in text)
