-- Made-up records of :reviews reviews in the 30 days up to :today, in up to 5,000 repositories, with 1.2 findings each.
BEGIN;
CREATE TEMPORARY TABLE numbers AS
WITH RECURSIVE counted (n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM counted WHERE n < :reviews * 12 / 10)
SELECT n, n * n * 7919 % 1009 AS a, n * 104729 % 997 AS b, :today - (n * n % 1013 + n % 7) % 30 AS day,
    'acme/service-' || (n * 31 % (:reviews / 30 + 1)) AS repository
FROM counted;

INSERT INTO palisade_reviews
SELECT 1000 + n, 'made-up-' || n, 'ci', repository, n, 'Handle an empty cart at checkout', 'abc',
    CASE WHEN a < 500 THEN 'approve' WHEN a < 800 THEN 'comment' WHEN a < 900 THEN 'revise' WHEN a < 985 THEN 'block' ELSE 'incomplete' END,
    b % 4, day * 86400 + b * 60, day, 40000 + a * 300 + day % 5 * 9000, (b + 50) / 600.0, 0, 400000, 300000 + day % 9 * 6000 + a * 20, 9000
FROM numbers WHERE n <= :reviews;

INSERT INTO palisade_findings
SELECT repository, n, 'f' || n,
    CASE n % 5 WHEN 0 THEN 'security' WHEN 1 THEN 'quality' WHEN 2 THEN 'documentation' ELSE 'compliance' END,
    CASE WHEN n % 5 < 3 THEN '' WHEN b % 6 = 0 THEN 'STYLE-7' ELSE 'MONEY-' || (b % 6) END, 1, 'abc', day,
    CASE WHEN n % 5 >= 3 AND b % 6 = 0 AND a > 90 THEN 'waved-off' WHEN a < 640 THEN 'fixed' WHEN a < 740 THEN 'waved-off'
        WHEN a < 760 THEN 'overridden' WHEN a < 850 THEN 'left' WHEN a < 880 THEN 'withdrawn' ELSE 'open' END
FROM numbers;

INSERT INTO palisade_jobs (id, repository, name, topic, number, work, head, state, created, updated)
SELECT 1000 + n, repository, repository, 'pull', n, 'review', 'abc', 'done', :today * 86400, :today * 86400
FROM numbers WHERE n <= :reviews;

INSERT INTO palisade_spending
SELECT repository, day, COUNT(*) * 409000, COUNT(*) * 0.9 FROM numbers GROUP BY repository, day;
INSERT INTO palisade_spending
SELECT '', day, COUNT(*) * 409000, COUNT(*) * 0.9 FROM numbers WHERE n > 0 GROUP BY day
ON CONFLICT (repository, day) DO UPDATE SET tokens = excluded.tokens, usd = excluded.usd;
COMMIT;
