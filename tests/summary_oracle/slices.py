"""The picks' returns in each slice of a column, beside buy-all's."""

from tests import slice_oracle
from tests.summary_oracle.intervals import irr_interval
from tests.summary_oracle.notes import invested, net_flows
from tests.summary_oracle.returns import returns

THIN_BELOW_LOANS = 100


def by_column(column, run, picks, everything, risks):
    def is_in(label, note):
        value = (note.loan.row if column in note.loan.row else run.forecasts[note.loan.id])[column]
        return label == value if isinstance(value, str) else slice_oracle.holds(label, value)

    def sliced(notes):
        labels = run.slice_labels[column]
        slices = {label: [note for note in notes if is_in(label, note)] for label in labels}
        assert sum(map(len, slices.values())) == len(notes), f"{labels} do not divide the loans"
        return slices

    ours = sliced(picks)
    theirs = sliced(everything)
    blend = _flows(theirs, weighed_as=ours)
    mix = slice_oracle.parts(blend, _flows(theirs, weighed_as=theirs))
    selection = slice_oracle.parts(_flows(ours, weighed_as=ours), blend)

    rows = []
    for label, own in ours.items():
        low, high = irr_interval(own, risks) or (None, None)
        row = {"label": label, **returns(own), "irr_low": low, "irr_high": high}
        row["thin"] = len(own) < THIN_BELOW_LOANS
        row |= {f"buy_all_{name}": value for name, value in returns(theirs[label]).items()}
        rows.append(row | {"mix": mix[label], "selection": selection[label]})
    return rows


def _flows(slices, weighed_as):
    """Each slice's flows by month, if a dollar were shared out as in `weighed_as`."""
    money = sum(map(invested, weighed_as.values()))
    flows = {}
    for label, notes in slices.items():
        scale = invested(weighed_as[label]) / money / invested(notes) if notes else 0
        dated = enumerate(net_flows(notes).tolist())
        flows[label] = {month: scale * dollars for month, dollars in dated if dollars}
    return flows
