"""The fleet's files: for people, for pipelines and for CI servers."""

import json
from xml.etree import ElementTree

from .result import SCHEMA, Result
from .text import TROUBLE, describe_fleet, describe_result, headline, printable

FLEET_FILES = ("summary.json", "summary.txt", "junit.xml", "index.html")
PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>ampnode: {{ ready }} of {{ results | length }} ready</title>
<style>
body { font: 15px/1.4 system-ui, sans-serif; margin: 2em; }
summary { cursor: pointer; font-weight: 600; padding: .3em 0; }
table { border-collapse: collapse; margin-bottom: 1em; }
td, th { border-bottom: 1px solid #ddd; padding: .25em .6em; text-align: left; vertical-align: top; }
.pass { color: #17692c; } .warn, .rehearsal { color: #8a5a00; } .fail, .error { color: #b3141c; } .skip { color: #666; }
</style>
<h1>{{ ready }} of {{ results | length }} ready</h1>
<p>Run {{ run }}</p>
{% for result in results %}
<details{{ " open" if not result.go or results | length == 1 }}>
<summary class="{{ result.verdict }}">{{ headline(result) }}</summary>
<table>
<tr><th>Status<th>Check<th>Subject<th>Observed
{% for finding in result.findings %}
<tr><td class="{{ finding.status }}">{{ finding.status }}<td>{{ finding.check }}<td>{{ finding.subject }}
<td>{{ finding.observed }}
{% if finding.status in trouble %}
<br><b>Cause:</b> {{ finding.cause }}<br><b>Remedy:</b> {{ finding.remedy }}
{% endif %}
{% endfor %}
</table>
</details>
{% endfor %}
</html>
"""


def fleet_files(run: str, results: list[Result]) -> dict[str, str]:
    summary = json.dumps(summarise(run, results), indent=1)
    texts = (summary, describe_fleet(results), _junit(run, results), _page(run, results))
    return {name: text + "\n" for name, text in zip(FLEET_FILES, texts)}


def summarise(run: str, results: list[Result]) -> dict[str, object]:
    return {
        "schema": SCHEMA,
        "run": run,
        "go": bool(results) and all(result.go for result in results),
        "ready": [result.host for result in results if result.ready],
        "verdicts": {result.host: result.verdict for result in results},
    }


def _junit(run: str, results: list[Result]) -> str:
    """One test case for each host. A rehearsal proves nothing about a GPU, so it shows as skipped."""
    suite = ElementTree.Element("testsuite", name="ampnode", id=run, tests=str(len(results)))
    for result in results:
        case = ElementTree.SubElement(
            suite, "testcase", classname="ampnode.gate", name=printable(result.host), time=str(result.seconds)
        )
        tag = {"error": "error", "rehearsal": "skipped"}.get(result.verdict, None if result.go else "failure")
        if tag:
            ElementTree.SubElement(case, tag, message=headline(result)).text = describe_result(result, False)
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    return ElementTree.tostring(suite, encoding="unicode")


def _page(run: str, results: list[Result]) -> str:
    import jinja2  # only the controller has it

    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(PAGE)
    ready = sum(result.ready for result in results)
    return template.render(run=run, results=results, ready=ready, headline=headline, trouble=TROUBLE)
