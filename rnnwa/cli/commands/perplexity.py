"""`rnnwa perplexity`"""

from rnnwa.cli import inputs, options, output
from rnnwa.cli.progress import waiting
from rnnwa.cli.weights import Float32Option
from rnnwa.formats.corpus import CorpusFormat


def command(
    spec: options.SpecArgument,
    corpus: options.CorpusArgument,
    corpus_format: options.CorpusFormatOption = CorpusFormat.LINES,
    unknown: options.UnknownOption = None,
    float32: Float32Option = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Measure how well a model predicts a corpus.

    The end of each string counts as a symbol. Weights are taken as they are, and not divided by their sum.

    Example: `printf 'ab\\nb\\n' | rnnwa perplexity specs/a-star-b.yaml -`
    """
    from rnnwa.api.everyday import perplexity
    from rnnwa.api.model import Model

    inputs.check_one_pipe(spec=spec, corpus=corpus)
    model = Model(inputs.load(spec, settings))
    with waiting(f"Weighing {corpus}", corpus):
        result = perplexity(model, corpus, corpus_format=corpus_format, unknown=unknown, float32=float32)
    facts = {
        "strings": result.strings,
        "symbols": result.symbols,
        "log_weight": output.weight_fields("", result.weight)["log_weight"],
        "perplexity": result.perplexity,
        "bits_per_symbol": result.bits_per_symbol,
    }
    if as_json:
        output.print_json(facts | {"zero_weights": result.impossible})
    else:
        output.print_facts(facts)
    if result.impossible:
        output.print_note(
            f"The perplexity is infinite, as {result.impossible:,} of the strings weigh 0; "
            "`rnnwa eval --file` shows which."
        )
    if result.negative:
        output.print_note(f"{result.negative:,} of the strings weigh less than 0; their signs are ignored.")
