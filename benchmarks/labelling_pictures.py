"""The pictures of the labelling page and the report in docs/images, on the demo's shop.

The shop's true departments stand in for the user. Needs chromium on the PATH.
"""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from labelling_speed import chromium
from playwright.sync_api import sync_playwright

import fewnode
from fewnode.datasets.shop import generate_shop
from fewnode.labelling.answer_file import AnswerFile
from fewnode.labelling.server import Server
from fewnode.labelling.start import start_session

IMAGES = Path(__file__).parents[1] / "docs" / "images"
ANSWERS = 58

shop = generate_shop()
graph = fewnode.Graph.from_frames(shop.edges, shop.nodes)
truth, labels = (dict(table.itertuples(index=False)) for table in (shop.truth, shop.labels))

with TemporaryDirectory() as folder, sync_playwright() as playwright:
    session, server = start_session(AnswerFile(Path(folder) / "answers.csv", graph, None, False)), Server()
    threading.Thread(target=server.run, args=[session], daemon=True).start()
    for _ in range(ANSWERS - 1):
        session.answer([session.question.row], [truth[session.node(session.question.row)]])
        session.settled()
    tab = chromium(playwright).new_page(viewport={"width": 1240, "height": 780}, device_scale_factor=1.5)
    tab.goto(server.address)
    tab.locator(".choice", has_text=truth[session.node(session.question.row)]).click()
    tab.get_by_text(f"{ANSWERS} labels saved").wait_for()
    session.settled()
    tab.mouse.move(0, 0)
    tab.wait_for_timeout(1_500)
    tab.screenshot(path=IMAGES / "labelling.png")

    fewnode.write_report(fewnode.fit(graph, labels), Path(folder) / "report.html")
    tab.set_viewport_size({"width": 1240, "height": 960})
    tab.goto((Path(folder) / "report.html").as_uri())
    tab.screenshot(path=IMAGES / "report.png")
    server.stop()
    session.close()
