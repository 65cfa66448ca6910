% What exported MATLAB calls. An export copies only the functions that it needs.
% Each calls only those after it, and uses only what both MATLAB and Octave have.

function varargout = eg_arguments(given, names, sizes, needed)
% Check a function's arguments, and fill in those left out. The last is the parameters.
    if numel(given) > numel(names)
        error('eomgen:argument', 'Too many arguments. They are %s.', strjoin(names, ', '));
    end
    varargout = cell(1, numel(names));
    varargout(1:numel(given)) = given;
    for i = 1:numel(sizes)
        if ~isempty(varargout{i})
            varargout{i} = eg_vector(varargout{i}, sizes(i), names{i});
        elseif needed(i)
            error('eomgen:argument', 'The result depends on %s. Pass it.', names{i});
        else
            varargout{i} = zeros(sizes(i), 1);
        end
    end
    varargout{end} = eg_parameters(varargout{end});
end

function values = eg_parameters(given)
    [values, names] = default_parameters();
    if iscell(given)
        for i = 1:2:numel(given)
            if i == numel(given) || ~any(strcmp(given{i}, names))
                error('eomgen:argument', ['Entry %d of parameters must be a name with a value ' ...
                    'after it. The names are %s.'], i, strjoin(names, ', '));
            end
            values(strcmp(given{i}, names)) = eg_vector(given{i + 1}, 1, given{i});
        end
    elseif ~isempty(given)
        values = eg_vector(given, numel(values), 'parameters');
    end
    if any(isnan(values))
        error('eomgen:argument', 'No value is given for %s. Pass each in parameters.', ...
            strjoin(names(isnan(values)), ', '));
    end
end

function x = eg_vector(x, count, name)
    if ~(isnumeric(x) || islogical(x)) || ~isreal(x) || ~isvector(x) || numel(x) ~= count
        error('eomgen:argument', '%s needs %d real values, and is a %s %s.', ...
            name, count, mat2str(size(x)), class(x));
    end
    x = full(double(x(:)));
end

function out = eg_constrained_solve(n, m, k, given)
% Solve M x + A'y = f and A x = g for k right-hand sides, where A may have dependent rows.
% `given` is M, A, the rows' gaps, the squared sizes of the rows and columns, the columns' units,
% then each f and g. It returns each x and least y.
    parts = mat2cell(given(:), [n * n, m * n, m, m, n, n, k * (n + m)], 1);
    [M, A, gaps, row_sizes, column_sizes, units, sides] = parts{:};
    M = reshape(M, n, n)';
    A = reshape(A, n, m)';
    sides = reshape(sides, n + m, k);
    f = sides(1:n, :);
    out = NaN(n + m, k);
    if ~all(isfinite([M(:); A(:)]))
        return
    end
    [U, pivots, scales] = eg_row_space(A, gaps, row_sizes, column_sizes, units);
    W = (U .* scales)';
    particular = zeros(n, m);
    particular(pivots, :) = triu(W * A(:, pivots)) \ W;
    % The columns of Z are the motions that A allows, one for each speed that is no pivot.
    Z = eye(n) - particular * A;
    Z(:, pivots) = [];
    x = particular * sides(n + 1:end, :);
    x = x + Z * eg_solve_definite(Z' * M * Z, Z' * (f - M * x));
    y = particular' * (f - M * x);
    if numel(pivots) < nnz(scales)
        [V, ~] = qr(U ./ (scales + (scales == 0)), 0);
        y = V * (V' * y);
    end
    out = [x; y];
end

function [U, pivots, scales] = eg_row_space(A, gaps, sizes, spans, units)
% Reveal the rank of A by Gram-Schmidt on its scaled columns, longest first. A row may be redundant
% only where the constraints hold, so the tolerance grows with the distance from there, which the
% gaps tell. Lengths are compared as squares.
    [m, n] = size(A);
    rest = A .* units';
    sizes(~(sizes < Inf)) = 0;
    sizes = sizes + sum(rest .^ 2, 2);
    live = sizes > 1e-22 * sum(sizes) + 1e-26;
    scales = live ./ sqrt(sizes + ~live);
    rest = rest .* scales;
    spans(~(spans < Inf)) = 1;
    spans = spans' + sum(rest .^ 2, 1);
    U = zeros(m, 0);
    pivots = zeros(1, 0);
    distance = 0;
    for r = 1:min(m, n)
        left = sum(rest .^ 2, 1);
        slack = 1e-10 + min(9 * distance, 4e-3) * (distance < 0.1);
        [left, pivot] = max(left .* (left > 1e-20 + slack * spans));
        if ~(left > 0)
            break
        end
        u = rest(:, pivot) - U * (U' * rest(:, pivot));
        u = u / norm(u);
        U(:, r) = u;
        pivots(r) = pivot;
        rest = rest - u * (u' * rest);
        rest(:, pivot) = 0;
        distance = distance + (u' * (scales .* gaps)) ^ 2 / left;
    end
end

function B = eg_solve_definite(H, B)
% Return H \ B by Cholesky's factor, or NaN where H is not definite.
    if isempty(H)
        return
    end
    [R, failed] = chol(H);
    if failed || any(diag(R) .^ 2 <= 1e-14 * diag(H))
        B(:) = NaN;
    else
        B = R \ (R' \ B);
    end
end

function value = eg_spline(x, table)
% Each row of the table is where a polynomial starts, then its coefficients, highest first.
    row = table(1 + sum(table(2:end, 1) <= x), :);
    value = 0;
    for coefficient = row(2:end)
        value = value * (x - row(1)) + coefficient;
    end
end

function y = eg_inverse(x)
    y = eg_select(x, 1 / x, 0);
end

function y = eg_min(a, b)
    y = eg_select(b < a || isnan(b), b, a);
end

function y = eg_max(a, b)
    y = eg_select(a < b || isnan(b), b, a);
end

function y = eg_real(x)
    y = eg_select(imag(x), NaN, real(x));
end

function y = eg_select(condition, a, b)
    if condition ~= 0
        y = a;
    else
        y = b;
    end
end
