from pat_tui import analysis

FIRST_RELEASE = """
Comparison Direction Estimate Glance Group Point Pool Prices Report Tally TaskResult TeamResult
TokenPrices curve expected_best glance plot_lines report tally team_results to_html to_json to_text
"""


def test_every_name_of_the_first_release_still_imports():
    assert set(FIRST_RELEASE.split()) <= set(vars(analysis))
